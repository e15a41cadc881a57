#include "sampler/sources/counters/cpus.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "sampler/sources/counters/tampering.h"

#define DESCRIPTORS_FOR_THE_REST 64
#define PHASE_OFFSET_MAX_NS (50 * NS_PER_MS)
/* One stale tick was merely late or skipped. Two in a row have lost their phase. */
#define STALE_TICKS_OUT_OF_PHASE 2
/* A CPU shows as online before the PMUs' drivers have taken it in. */
#define OWNER_LOOKS_AFTER_HOTPLUG 2
/* So much user time is no rounding, and no matter of when /proc/stat was read. */
#define USER_TICKS_OF_A_BUSY_CPU 10

static void close_counters(struct counted_cpus *cpus, struct counted_cpu *cpu)
{
	for (size_t i = 0; i < cpus->events->event_count; i++)
		if (cpu->fds[i] >= 0)
			tick_set_counter(cpus->tick, cpu->number, i, -1);
	close_events(cpu->fds, cpus->events->event_count);
	cpu->tampered = false;
}

static void close_cpu(struct counted_cpus *cpus, struct counted_cpu *cpu)
{
	if (!cpu->open)
		return;
	tick_stop(cpus->tick, cpu->number);
	close_counters(cpus, cpu);
	cpu->open = cpu->has_previous = cpu->has_latest = false;
	cpus->open_count--;
	cpus->awaits_cpu = true;
}

static int open_cpu(struct counted_cpus *cpus, struct counted_cpu *cpu, struct error *err)
{
	int result;

	if (!cpus->yielded && event_set_open(cpus->events, NULL, cpu->number, cpu->shared_only,
					     cpu->fds, cpu->leaders, err) < 0)
		return -1;
	cpu->open = true;
	cpu->is_owner = event_set_events_on(cpus->events, cpu->number, true);
	cpus->open_count++;
	result = tick_start(cpus->tick, cpu->number);
	for (size_t i = 0; result == 0 && i < cpus->events->event_count; i++)
		if (cpu->fds[i] >= 0)
			result = tick_set_counter(cpus->tick, cpu->number, i, cpu->fds[i]);
	if (result < 0) {
		event_open_error(err, errno, "with BPF", cpu->number);
		close_cpu(cpus, cpu);
		return -1;
	}
	cpu->stale_ticks = STALE_TICKS_OUT_OF_PHASE;
	cpus->phase.wanted = true;
	return 0;
}

static bool is_wanted(const struct counted_cpus *cpus, const struct counted_cpu *cpu)
{
	return !cpu->shared_only || event_set_events_on(cpus->events, cpu->number, true);
}

static void complete_reading(struct counted_cpus *cpus, struct counted_cpu *cpu)
{
	if (cpu->has_latest && !tick_reads_times(cpus->tick))
		event_set_read_times(cpus->events, cpu->fds, cpu->leaders, cpu->latest->events);
}

static void advance(struct counted_cpu *cpu)
{
	struct tick_slot *spare = cpu->previous;

	cpu->previous = cpu->latest;
	cpu->latest = spare;
	cpu->has_previous = cpu->has_latest;
	cpu->has_latest = cpu->began_late = false;
}

static void read_online(struct counted_cpus *cpus)
{
	file_reread_whole(cpus->online_fd, &cpus->text);
	cpuset_parse(buffer_span(&cpus->text), &cpus->online);
}

/* Opens a CPU during the run, and takes its first reading. */
static void open_late(struct counted_cpus *cpus, struct counted_cpu *cpu, bool between_samples)
{
	struct error err;

	cpu->shown = true;
	if (open_cpu(cpus, cpu, &err) < 0) {
		if (!cpu->failing)
			error_print(&err);
		cpu->failing = cpus->awaits_cpu = true;
		return;
	}
	cpu->failing = false;
	cpu->has_latest = tick_force(cpus->tick, cpu->number, cpu->latest);
	complete_reading(cpus, cpu);
	if (between_samples) {
		advance(cpu);
		cpu->began_late = true;
	} else {
		notice("CPU %d is online and counted", cpu->number);
		cpus->owner_looks_due = OWNER_LOOKS_AFTER_HOTPLUG;
	}
}

static void reopen_cpu(struct counted_cpus *cpus, struct counted_cpu *cpu)
{
	close_cpu(cpus, cpu);
	open_late(cpus, cpu, true);
}

static void open_closed_cpus(struct counted_cpus *cpus, bool between_samples)
{
	size_t online_count = 0;

	read_online(cpus);
	cpus->awaits_cpu = false;
	for_each_cpu (cpu, cpus) {
		bool is_online = cpuset_has(&cpus->online, cpu->number);

		online_count += is_online;
		cpus->awaits_cpu |= !is_online;
		if (is_online && !cpu->open && is_wanted(cpus, cpu))
			open_late(cpus, cpu, between_samples);
	}
	if (online_count != cpus->online_count)
		cpus->owner_looks_due = OWNER_LOOKS_AFTER_HOTPLUG;
	cpus->online_count = online_count;
}

/*
 * When their owner goes offline, the kernel hands a socket's events to another CPU, where alone BPF
 * can read them.
 */
static void follow_owners(struct counted_cpus *cpus)
{
	struct cpuset changed = { 0 };

	read_online(cpus);
	event_set_follow_owners(cpus->events, &cpus->online, &changed);
	for_each_cpu (cpu, cpus) {
		if (cpus->paused || !cpuset_has(&changed, cpu->number))
			continue;
		close_cpu(cpus, cpu);
		if (cpuset_has(&cpus->online, cpu->number) && is_wanted(cpus, cpu))
			open_late(cpus, cpu, true);
	}
}

static bool take_tick(struct counted_cpus *cpus, struct counted_cpu *cpu, uint64_t boundary_ns)
{
	if (!boundary_ns || cpu->stale_ticks >= STALE_TICKS_OUT_OF_PHASE ||
	    boundary_ns < cpu->first_tick_ns)
		return false;
	if (tick_latest(cpus->tick, cpu->number, cpu->latest) &&
	    cpu->latest->time_ns >= boundary_ns && cpu->latest->time_ns > cpu->previous->time_ns) {
		cpu->stale_ticks = 0;
		return true;
	}
	if (++cpu->stale_ticks == STALE_TICKS_OUT_OF_PHASE)
		cpus->phase.wanted = true;
	return false;
}

static void read_cpu(struct counted_cpus *cpus, struct counted_cpu *cpu, struct sampling *sample)
{
	cpu->has_latest = take_tick(cpus, cpu, sample->boundary_ns);
	if (!cpu->has_latest) {
		sample->forced_reads++;
		cpu->has_latest = tick_force(cpus->tick, cpu->number, cpu->latest);
		if (!tick_is_alive(cpus->tick, cpu->number)) {
			notice("CPU %d went offline; its counts are missing until it is back",
			       cpu->number);
			close_cpu(cpus, cpu);
		}
	}
	complete_reading(cpus, cpu);
	if (cpu->began_late && cpu->has_latest &&
	    is_sliver(cpu->latest->time_ns - cpu->previous->time_ns,
		      sample->now_ns - sample->previous_ns))
		cpu->has_previous = false;
}

static bool counts_are_impossible(const struct counted_cpus *cpus, struct counted_cpu *cpu,
				  struct span *stat)
{
	uint64_t user_ticks = stat->length ? tampering_take_user_ticks(stat, cpu->number) : 0;
	enum verdict verdict = cpu->has_previous && cpu->has_latest ?
				       tampering_judge(cpus->events, cpu->previous, cpu->latest) :
				       COUNTS_POSSIBLE;

	if (verdict == COUNTS_NO_USER_MODE && cpu->user_ticks)
		return user_ticks > cpu->user_ticks + USER_TICKS_OF_A_BUSY_CPU;
	cpu->user_ticks = user_ticks;
	return verdict == COUNTS_IMPOSSIBLE;
}

/* One impossible count condemns all of its CPU: the others may now be of the other tool's events.
 */
static void discard_tampered_counts(struct counted_cpus *cpus)
{
	struct span stat = { 0 };
	bool said = cpus->has_tampered;

	if (cpus->stat_fd >= 0 && file_reread_whole(cpus->stat_fd, &cpus->text) >= 0)
		stat = buffer_span(&cpus->text);
	cpus->has_tampered = false;
	for_each_cpu (cpu, cpus) {
		if (!cpu->tampered && !counts_are_impossible(cpus, cpu, &stat))
			continue;
		cpu->tampered = cpus->has_tampered = true;
		tampering_discard(cpus->events, cpu->latest);
		if (!said)
			notice("the counters of CPU %d have jumped or stopped, as when LIKWID writes their registers; they are missing until they can be opened again",
			       cpu->number);
		said = true;
	}
}

void cpus_read(struct counted_cpus *cpus, struct sampling *sample)
{
	for_each_cpu (cpu, cpus)
		if (cpu->open)
			read_cpu(cpus, cpu, sample);
	if (cpus->checks_tampering)
		discard_tampered_counts(cpus);
	if (cpus->awaits_cpu && !cpus->paused)
		open_closed_cpus(cpus, false);
}

void cpus_advance(struct counted_cpus *cpus)
{
	/* Opening the counters would spoil LIKWID's measurement as it has spoilt ours. */
	if (cpus->has_tampered)
		cpus->likwid_pid = tampering_find_likwid(cpus->likwid_pid);
	for_each_cpu (cpu, cpus) {
		advance(cpu);
		if ((cpu->tampered && !cpus->likwid_pid) ||
		    (cpu->is_owner && cpu->has_previous &&
		     event_set_near_overflow(cpus->events, cpu->previous->events)))
			reopen_cpu(cpus, cpu);
	}
	if (cpus->owner_looks_due) {
		cpus->owner_looks_due--;
		follow_owners(cpus);
	}
}

void cpus_set_phase(struct counted_cpus *cpus, uint64_t boundary_ns)
{
	uint64_t interval_ns = cpus->cfg->interval_ns;

	cpus->phase = (struct phase){ 0 };
	for_each_cpu (cpu, cpus) {
		if (!cpu->open)
			continue;
		if (cpu->stale_ticks >= STALE_TICKS_OUT_OF_PHASE) {
			tick_restart(cpus->tick, cpu->number);
			cpu->offset_ns = monotonic_ns() - boundary_ns;
			cpu->first_tick_ns = boundary_ns + interval_ns;
		}
		/* We were held up, and this tick would come too late: try at the next boundary. */
		if (cpu->offset_ns > MIN(interval_ns / 4, PHASE_OFFSET_MAX_NS)) {
			cpus->phase.wanted = true;
			continue;
		}
		if (cpu->stale_ticks >= STALE_TICKS_OUT_OF_PHASE)
			cpu->stale_ticks = 0;
		cpus->phase.spread_ns = MAX(cpus->phase.spread_ns, cpu->offset_ns);
	}
}

void cpus_pause(struct counted_cpus *cpus)
{
	for_each_cpu (cpu, cpus)
		close_cpu(cpus, cpu);
	cpus->paused = true;
}

void cpus_resume(struct counted_cpus *cpus)
{
	follow_owners(cpus);
	cpus->paused = false;
	open_closed_cpus(cpus, true);
}

void cpus_yield(struct counted_cpus *cpus)
{
	for_each_cpu (cpu, cpus)
		close_counters(cpus, cpu);
	cpus->yielded = true;
}

void cpus_end_yield(struct counted_cpus *cpus)
{
	cpus->yielded = false;
	for_each_cpu (cpu, cpus)
		if (cpu->open)
			reopen_cpu(cpus, cpu);
}

const int *cpus_counter_fds(const struct counted_cpus *cpus, int number)
{
	for_each_cpu (cpu, cpus)
		if (cpu->number == number && cpu->open && !cpu->shared_only && !cpus->yielded)
			return cpu->fds;
	return NULL;
}

static bool is_asked_for(const struct source_config *cfg, int cpu)
{
	return cpuset_has(&cfg->cpus, cpu) || !cpuset_count(&cfg->cpus);
}

static int check_cpu_list(const struct cpuset *asked, const struct cpuset *possible,
			  const struct cpuset *online, struct error *err)
{
	AUTO_BUFFER struct buffer list = { 0 };
	int first_online = -1;

	cpuset_for_each (cpu, asked) {
		if (!cpuset_has(possible, cpu)) {
			error_format(err, NULL, "there is no CPU %d", cpu);
			first_online = -1;
			break;
		}
		error_format(err, NULL, "none of the CPUs given with -c is online");
		if (first_online < 0 && cpuset_has(online, cpu))
			first_online = cpu;
	}
	cpuset_format(online, &list);
	error_set_cure(err, "choose from %s", buffer_string(&list));
	return first_online;
}

int cpus_init(struct counted_cpus *cpus, const struct source_config *cfg, struct event_set *events,
	      struct error *err)
{
	*cpus = (struct counted_cpus){ .cfg = cfg,
				       .events = events,
				       .stat_fd = -1,
				       .online_fd = open(CPUS_ONLINE_PATH, O_RDONLY | O_CLOEXEC) };
	if (cpus->online_fd < 0 || !cpuset_read(CPUS_POSSIBLE_PATH, &cpus->possible))
		return error_set(err, "mount /sys", "cannot list the CPUs: %s", strerror(errno));
	read_online(cpus);
	return check_cpu_list(cpuset_count(&cfg->cpus) ? &cfg->cpus : &cpus->possible,
			      &cpus->possible, &cpus->online, err);
}

static int raise_descriptor_limit(size_t needed, struct error *err)
{
	uint64_t limit = fd_raise_limit();

	if (limit >= needed)
		return 0;
	error_format(err, NULL,
		     "these CPUs and events need %zu open files, but the hard limit is %llu",
		     needed, (unsigned long long)limit);
	error_set_cure(err, "raise it with 'ulimit -n %zu' or LimitNOFILE=, or count fewer with -c",
		       needed);
	return -1;
}

/* Returns the number of descriptors that they need now. */
static size_t list_cpus(struct counted_cpus *cpus)
{
	const struct cpuset *possible = &cpus->possible, *online = &cpus->online;
	bool any_may_own = event_set_has_shared(cpus->events);
	size_t descriptors = 0;

	cpus->items = xcalloc(cpuset_count(possible), sizeof(*cpus->items));
	cpuset_for_each (number, possible) {
		struct counted_cpu cpu = { .number = number,
					   .shared_only = !is_asked_for(cpus->cfg, number) };

		if (cpu.shared_only && !any_may_own)
			continue;
		cpu.shown = cpuset_has(online, number) && is_wanted(cpus, &cpu);
		if (cpu.shown)
			descriptors +=
				1 + event_set_events_on(cpus->events, number, cpu.shared_only);
		cpus->online_count += cpuset_has(online, number);
		cpu.fds = xcalloc(cpus->events->event_count, sizeof(*cpu.fds));
		cpu.leaders = xcalloc(cpus->events->event_count, sizeof(*cpu.leaders));
		for (size_t i = 0; i < cpus->events->event_count; i++)
			cpu.fds[i] = -1;
		cpus->items[cpus->count++] = cpu;
	}
	cpus->awaits_cpu = cpus->online_count < cpus->count;
	return descriptors;
}

int cpus_start(struct counted_cpus *cpus, struct error *err)
{
	const struct source_config *cfg = cpus->cfg;
	const struct event_set *events = cpus->events;
	struct tampering_checks checks = tampering_checks_for(events);

	cpus->checks_tampering = checks.any;
	if (checks.user_time)
		cpus->stat_fd = open("/proc/stat", O_RDONLY | O_CLOEXEC);
	if (raise_descriptor_limit(list_cpus(cpus) + DESCRIPTORS_FOR_THE_REST, err) < 0)
		return -1;
	cpus->tick =
		tick_new(cpuset_limit(&cpus->possible), events->event_count, cfg->interval_ns, err);
	if (!cpus->tick)
		return -1;
	for_each_cpu (cpu, cpus) {
		cpu->previous = xcalloc(1, tick_slot_bytes(cpus->tick));
		cpu->latest = xcalloc(1, tick_slot_bytes(cpus->tick));
		if (cpu->shown && !cpus->paused && open_cpu(cpus, cpu, err) < 0)
			return -1;
		/* One that was named is a gap while it is offline. */
		cpu->shown |= cpuset_has(&cfg->cpus, cpu->number);
	}
	return 0;
}

void cpus_free(struct counted_cpus *cpus)
{
	for_each_cpu (cpu, cpus) {
		close_cpu(cpus, cpu);
		free(cpu->fds);
		free(cpu->leaders);
		free(cpu->previous);
		free(cpu->latest);
	}
	free(cpus->items);
	tick_free(cpus->tick);
	fd_close(&cpus->online_fd);
	fd_close(&cpus->stat_fd);
	buffer_free(&cpus->text);
}
