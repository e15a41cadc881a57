#include "lib/log/snapshot_text.h"

#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/cpuset.h"
#include "lib/log/digits.h"

#define NETDEV_COLUMNS 16
#define INTERFACE_NAME_BYTES 64
#define INTERFACES_MAX 32768
#define TIME_DECIMALS 2
#define TIME_UNITS_PER_S 100
/* Idle time that steps back by more than the interval and this much has started again. */
#define STEP_BACK_MAX_S 10

static const struct field netdev_fields[] = {
	{ .name = "rx_bytes" },	  { .name = "rx_packets" }, { .name = "tx_bytes" },
	{ .name = "tx_packets" }, { .name = "rx_errors" },  { .name = "rx_drops" },
	{ .name = "tx_errors" },  { .name = "tx_drops" },
};
static const int netdev_columns[] = { 0, 1, 8, 9, 2, 3, 10, 11 };
enum { NETDEV_FIELDS = ARRAY_SIZE(netdev_fields), NETDEV_TRAFFIC_FIELDS = 4 };

#define TIME_FIELD(field_name)                                  \
	{                                                       \
		.name = (field_name), .decimals = TIME_DECIMALS \
	}

static const struct field time_fields[] = {
	TIME_FIELD("user_s"),	    TIME_FIELD("nice_s"),   TIME_FIELD("system_s"),
	TIME_FIELD("idle_s"),	    TIME_FIELD("iowait_s"), TIME_FIELD("irq_s"),
	TIME_FIELD("softirq_s"),    TIME_FIELD("steal_s"),  TIME_FIELD("guest_s"),
	TIME_FIELD("guest_nice_s"),
};
enum { TIME_FIELDS = ARRAY_SIZE(time_fields), TIME_IDLE = 3, TIME_IOWAIT = 4 };

enum { RUNNABLE, BLOCKED, TASK_FIELDS };

static const struct field task_fields[TASK_FIELDS] = {
	[RUNNABLE] = { .name = "runnable", .kind = FIELD_LEVEL },
	[BLOCKED] = { .name = "blocked", .kind = FIELD_LEVEL },
};

struct interface {
	char name[INTERFACE_NAME_BYTES]; /* first, so that it is the key for sorting */
	uint64_t counts[NETDEV_FIELDS];
	bool is_new_link;
};

struct interfaces {
	struct interface *items;
	size_t count;
	size_t capacity;
};

struct cpu_times {
	uint64_t ticks[TIME_FIELDS];
	size_t count; /* 0 for a CPU that is absent; old kernels have fewer columns */
};

struct cpu {
	struct cpu_times before, now;
	bool was_seen;
};

struct proc {
	const struct schema *netdev_schema, *time_schema, *task_schema;
	struct interfaces before; /* by name */
	struct interfaces now; /* as they came */
	bool before_is_valid; /* otherwise only its names count */
	bool has_reading;
	bool is_beyond_limits;
	struct value tasks[TASK_FIELDS];
	bool has_tasks;
	struct cpu *cpus;
	size_t cpu_capacity;
};

struct proc *proc_new(struct catalog *catalog)
{
	struct proc *proc = xcalloc(1, sizeof(*proc));

	proc->time_schema = catalog_keep_fields(catalog, "time", time_fields, TIME_FIELDS);
	proc->netdev_schema = catalog_keep_fields(catalog, "netdev", netdev_fields, NETDEV_FIELDS);
	proc->task_schema = catalog_keep_fields(catalog, "tasks", task_fields, TASK_FIELDS);
	return proc;
}

void proc_free(struct proc *proc)
{
	if (!proc)
		return;
	free(proc->before.items);
	free(proc->now.items);
	free(proc->cpus);
	free(proc);
}

static bool take_cpu(struct proc *proc, struct span rest)
{
	struct cpu_times times = { 0 };
	uint64_t cpu;

	if (!rest.length || rest.data[0] < '0' || !span_take_u64(&rest, &cpu) || !rest.length ||
	    rest.data[0] > ' ')
		return false;
	while (times.count < TIME_FIELDS && log_take_u64(&rest, &times.ticks[times.count]))
		times.count++;
	if (times.count <= TIME_IDLE)
		return false;
	if (cpu >= CPUS_MAX)
		return proc->is_beyond_limits = true;
	if (cpu >= proc->cpu_capacity)
		proc->cpus =
			array_reserve(proc->cpus, &proc->cpu_capacity, cpu + 1, sizeof(struct cpu));
	proc->cpus[cpu].now = times;
	proc->cpus[cpu].was_seen = proc->has_reading = true;
	return true;
}

bool proc_take_interface(struct proc *proc, struct span name, struct span numbers)
{
	struct interfaces *now = &proc->now;
	struct interface interface = { 0 };
	uint64_t columns[NETDEV_COLUMNS];

	for (size_t i = 0; i < NETDEV_COLUMNS; i++)
		if (!log_take_u64(&numbers, &columns[i]))
			return false;
	if (!name.length || !span_copy(name, interface.name, sizeof(interface.name)))
		return false;
	if (now->count == INTERFACES_MAX)
		return proc->is_beyond_limits = true;
	for (size_t i = 0; i < NETDEV_FIELDS; i++)
		interface.counts[i] = columns[netdev_columns[i]];
	*ARRAY_APPEND(now->items, now->count, now->capacity) = interface;
	proc->has_reading = true;
	return true;
}

static void take_tasks(struct proc *proc, struct span line)
{
	struct span key = span_take_word(&line);
	uint64_t count;

	if (!span_take_u64(&line, &count))
		return;
	if (!proc->has_tasks)
		proc->tasks[RUNNABLE] = proc->tasks[BLOCKED] = value_none(STATE_MISSING);
	proc->has_tasks = true;
	/* One of the running tasks is the one that reads the file. */
	if (span_is(key, "procs_running"))
		proc->tasks[RUNNABLE] = value_ok(count ? count - 1 : 0);
	else if (span_is(key, "procs_blocked"))
		proc->tasks[BLOCKED] = value_ok(count);
}

bool proc_take_line(struct proc *proc, struct span line)
{
	struct span name;

	if (span_starts(line, "cpu") && take_cpu(proc, span_after(line, strlen("cpu"))))
		return true;
	if (span_starts(line, "procs_"))
		take_tasks(proc, line);
	name = span_trim(span_take_until(&line, ':'));
	return proc_take_interface(proc, name, line);
}

void proc_mark_new_link(struct proc *proc, const char *name)
{
	for (size_t i = 0; i < proc->now.count; i++)
		if (strcmp(proc->now.items[i].name, name) == 0)
			proc->now.items[i].is_new_link = true;
}

bool proc_has_reading(const struct proc *proc)
{
	return proc->has_reading;
}

bool proc_is_beyond_limits(const struct proc *proc)
{
	return proc->is_beyond_limits;
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(a, b);
}

static const struct interface *find_before(const struct proc *proc, const char *name)
{
	if (!proc->before_is_valid || !proc->before.count)
		return NULL;
	return bsearch(name, proc->before.items, proc->before.count, sizeof(struct interface),
		       compare_names);
}

static void subtract_interface(const struct interface *before, const struct interface *now,
			       struct value *values)
{
	bool is_reset = now->is_new_link;

	/* When a driver clears its counters, those that still rose say nothing either. */
	for (size_t i = 0; before && i < NETDEV_TRAFFIC_FIELDS; i++)
		is_reset |= now->counts[i] < before->counts[i];
	for (size_t i = 0; i < NETDEV_FIELDS; i++) {
		if (is_reset)
			values[i] = value_none(STATE_RESET);
		else if (before)
			values[i] = value_rise(before->counts[i], now->counts[i]);
	}
}

static void add_interfaces(const struct proc *proc, bool since_boot, struct record *rec)
{
	static const struct interface at_boot;

	for (size_t i = 0; i < proc->now.count; i++) {
		const struct interface *now = &proc->now.items[i];
		const struct interface *before = since_boot ? &at_boot :
							      find_before(proc, now->name);
		struct block *block = record_add_block(rec, proc->netdev_schema, now->name);

		subtract_interface(before, now, block_add_row(block, WHOLE_NODE, rec->elapsed_ns));
		if (!state_has_number(block->values[0].state))
			block->rows[0].elapsed_ns = 0;
		block_drop_impossible(block);
	}
	/* There is always a loopback interface, so the file could not be read. */
	for (size_t i = 0; !proc->now.count && !since_boot && i < proc->before.count; i++)
		record_add_values(rec, proc->netdev_schema, proc->before.items[i].name, 0);
}

static uint64_t time_units(uint64_t ticks, uint64_t ticks_per_s)
{
	if (ticks_per_s == TIME_UNITS_PER_S)
		return ticks;
	return (uint64_t)((unsigned __int128)ticks * TIME_UNITS_PER_S / ticks_per_s);
}

/* The kernel moves time between idle and iowait after the fact, so each can step back. */
static void hold_highest(struct cpu *cpu, uint64_t step_back_max_ticks)
{
	for (size_t i = TIME_IDLE; i <= TIME_IOWAIT && i < cpu->before.count; i++)
		if (cpu->now.ticks[i] < cpu->before.ticks[i] &&
		    cpu->before.ticks[i] - cpu->now.ticks[i] <= step_back_max_ticks)
			cpu->now.ticks[i] = cpu->before.ticks[i];
}

static void add_times(struct proc *proc, bool since_boot, uint64_t ticks_per_s, struct record *rec)
{
	static const struct cpu_times at_boot = { .count = TIME_FIELDS };
	struct block *block = NULL;

	for (size_t number = 0; number < proc->cpu_capacity; number++) {
		struct cpu *cpu = &proc->cpus[number];
		const struct cpu_times *before = since_boot ? &at_boot : &cpu->before;
		size_t count = before->count < cpu->now.count ? before->count : cpu->now.count;
		struct value *values;

		if (!cpu->was_seen)
			continue;
		if (!block)
			block = record_add_block(rec, proc->time_schema, "");
		if (!since_boot)
			hold_highest(cpu,
				     (rec->elapsed_ns / NS_PER_S + STEP_BACK_MAX_S) * ticks_per_s);
		values = block_add_row(block, (int)number, count ? rec->elapsed_ns : 0);
		for (size_t i = 0; i < count && ticks_per_s; i++)
			values[i] = value_rise(time_units(before->ticks[i], ticks_per_s),
					       time_units(cpu->now.ticks[i], ticks_per_s));
	}
	if (block)
		block_drop_impossible(block);
}

static void close_reading(struct proc *proc)
{
	struct interfaces spare = proc->before;

	proc->before_is_valid = proc->now.count;
	if (proc->now.count) {
		qsort(proc->now.items, proc->now.count, sizeof(struct interface), compare_names);
		proc->before = proc->now;
		proc->now = spare;
		proc->now.count = 0;
	}
	for (size_t i = 0; i < proc->cpu_capacity; i++) {
		proc->cpus[i].before = proc->cpus[i].now;
		proc->cpus[i].now.count = 0;
	}
	proc->has_reading = proc->has_tasks = proc->is_beyond_limits = false;
}

void proc_add_interval(struct proc *proc, uint64_t ticks_per_s, struct record *rec)
{
	add_interfaces(proc, false, rec);
	add_times(proc, false, ticks_per_s, rec);
	if (proc->has_tasks)
		memcpy(record_add_values(rec, proc->task_schema, "", rec->elapsed_ns), proc->tasks,
		       sizeof(proc->tasks));
	close_reading(proc);
}

void proc_add_since_boot(struct proc *proc, uint64_t ticks_per_s, struct record *rec)
{
	add_interfaces(proc, true, rec);
	add_times(proc, true, ticks_per_s, rec);
	close_reading(proc);
}

void proc_set_opening(struct proc *proc)
{
	for (size_t i = 0; i < proc->cpu_capacity; i++)
		hold_highest(&proc->cpus[i], (uint64_t)STEP_BACK_MAX_S * TIME_UNITS_PER_S);
	close_reading(proc);
}

uint64_t proc_uptime_ticks(const struct proc *proc)
{
	uint64_t sum = 0;

	for (size_t i = 0; proc->cpu_capacity && i < proc->cpus->before.count; i++)
		sum += proc->cpus->before.ticks[i];
	return sum;
}

void proc_lose_track(struct proc *proc)
{
	proc->now.count = 0;
	for (size_t i = 0; i < proc->cpu_capacity; i++)
		proc->cpus[i].now.count = 0;
	close_reading(proc);
}

void proc_forget(struct proc *proc)
{
	proc_lose_track(proc);
	proc->before.count = 0;
	for (size_t i = 0; i < proc->cpu_capacity; i++)
		proc->cpus[i].was_seen = false;
}
