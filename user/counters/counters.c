/* The source of per-CPU perf counts: keeps each CPU's events open and its tick in phase. */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "counters/counted.h"
#include "counters/pause.h"
#include "counters/tick.h"
#include "jobs/jobs.h"
#include "sources/sources.h"

#define DESCRIPTORS_FOR_THE_REST 64
#define PHASE_OFFSET_MAX_NS (50 * NS_PER_MS)
/* One stale tick was merely late or skipped. Two in a row have lost their phase. */
#define STALE_TICKS_OUT_OF_PHASE 2

struct cpu_counters {
	int number;
	bool shared_only; /* not asked for with -c, but it owns a socket's events */
	bool shown; /* it has been online during the run */
	bool open;
	bool failing; /* it could not be opened, and that has been said */
	bool has_previous;
	bool has_latest;
	bool began_late; /* `previous` was taken after the interval's start */
	unsigned stale_ticks;
	uint64_t first_tick_ns; /* no tick in phase comes before this */
	uint64_t offset_ns; /* of its ticks from the boundary */
	int *fds;
	struct tick_slot *previous;
	struct tick_slot *latest;
};

struct counters {
	const struct source_config *cfg;
	struct counted_set events;
	struct tick *tick;
	struct jobs *jobs; /* NULL without --jobs */
	struct pause *pause;
	bool paused;
	struct cpu_counters *cpus; /* all that are possible and wanted */
	size_t cpu_count;
	size_t open_count;
	struct phase phase;
	int online_fd;
	struct buffer online_text;
};

static void close_cpu(struct counters *counters, struct cpu_counters *cpu)
{
	if (!cpu->open)
		return;
	tick_stop(counters->tick, cpu->number);
	jobs_stop_cpu(counters->jobs, cpu->number);
	for (size_t i = 0; i < counters->events.event_count; i++)
		if (cpu->fds[i] >= 0)
			tick_set_counter(counters->tick, cpu->number, i, -1);
	counted_set_close(&counters->events, cpu->fds);
	cpu->open = cpu->has_previous = cpu->has_latest = false;
	counters->open_count--;
}

static int open_cpu(struct counters *counters, struct cpu_counters *cpu, struct error *err)
{
	int result;

	if (counted_set_open(&counters->events, cpu->number, cpu->shared_only, cpu->fds, err) < 0)
		return -1;
	cpu->open = true;
	counters->open_count++;
	result = tick_start(counters->tick, cpu->number);
	for (size_t i = 0; result == 0 && i < counters->events.event_count; i++)
		if (cpu->fds[i] >= 0)
			result = tick_set_counter(counters->tick, cpu->number, i, cpu->fds[i]);
	if (result < 0) {
		event_open_error(err, errno, "with BPF", cpu->number);
		close_cpu(counters, cpu);
		return -1;
	}
	cpu->stale_ticks = STALE_TICKS_OUT_OF_PHASE;
	counters->phase.wanted = true;
	return 0;
}

static void complete_reading(struct counters *counters, struct cpu_counters *cpu)
{
	if (cpu->has_latest && !tick_reads_times(counters->tick))
		counted_set_read_times(&counters->events, cpu->fds, cpu->latest->events);
}

static void advance(struct cpu_counters *cpu)
{
	struct tick_slot *spare = cpu->previous;

	cpu->previous = cpu->latest;
	cpu->latest = spare;
	cpu->has_previous = cpu->has_latest;
	cpu->has_latest = cpu->began_late = false;
}

static void read_online(struct counters *counters, struct cpuset *online)
{
	file_reread_whole(counters->online_fd, &counters->online_text);
	cpuset_parse(buffer_span(&counters->online_text), online);
}

/* Opens the CPUs that have come online, or back from a pause, and takes their first readings. */
static void open_new_cpus(struct counters *counters, bool between_samples)
{
	struct cpuset online;
	struct error err;

	read_online(counters, &online);
	for (struct cpu_counters *cpu = counters->cpus; cpu < counters->cpus + counters->cpu_count;
	     cpu++) {
		if (cpu->open || !cpuset_has(&online, cpu->number))
			continue;
		cpu->shown = true;
		if (open_cpu(counters, cpu, &err) < 0) {
			if (!cpu->failing)
				error_print(&err);
			cpu->failing = true;
			continue;
		}
		if (!between_samples)
			notice("CPU %d is online and counted", cpu->number);
		cpu->failing = false;
		cpu->has_latest = tick_force(counters->tick, cpu->number, cpu->latest);
		complete_reading(counters, cpu);
		if (between_samples) {
			advance(cpu);
			cpu->began_late = true;
		}
	}
}

static bool take_tick(struct counters *counters, struct cpu_counters *cpu, uint64_t boundary_ns)
{
	if (!boundary_ns || cpu->stale_ticks >= STALE_TICKS_OUT_OF_PHASE ||
	    boundary_ns < cpu->first_tick_ns)
		return false;
	if (tick_latest(counters->tick, cpu->number, cpu->latest) &&
	    cpu->latest->time_ns >= boundary_ns && cpu->latest->time_ns > cpu->previous->time_ns) {
		cpu->stale_ticks = 0;
		return true;
	}
	if (++cpu->stale_ticks == STALE_TICKS_OUT_OF_PHASE)
		counters->phase.wanted = true;
	return false;
}

static void read_cpu(struct counters *counters, struct cpu_counters *cpu, struct sample *sample)
{
	cpu->has_latest = take_tick(counters, cpu, sample->boundary_ns);
	if (!cpu->has_latest) {
		sample->forced_reads++;
		cpu->has_latest = tick_force(counters->tick, cpu->number, cpu->latest);
		if (!tick_is_alive(counters->tick, cpu->number)) {
			notice("CPU %d went offline; its counts are missing until it is back",
			       cpu->number);
			close_cpu(counters, cpu);
		}
	}
	complete_reading(counters, cpu);
}

static void add_row(const struct counted_group *counted, const struct cpu_counters *cpu,
		    struct block *block)
{
	bool counted_through = cpu->has_previous && cpu->has_latest;
	struct value *values =
		block_add_row(block, cpu->number,
			      counted_through ? cpu->latest->time_ns - cpu->previous->time_ns : 0);

	counted_group_values(counted, cpu->number, cpu->shared_only, cpu->previous->events,
			     counted_through ? cpu->latest->events : NULL, values);
	for (size_t i = 0; cpu->began_late && i < block->schema->field_count; i++)
		values[i].state = state_worse(values[i].state, STATE_PARTIAL);
}

static void sample_jobs(const struct counters *counters, struct sample *sample)
{
	for (size_t i = 0; i < counters->cpu_count; i++) {
		const struct cpu_counters *cpu = &counters->cpus[i];

		if (cpu->shown)
			jobs_set_readings(counters->jobs, cpu->number, !cpu->shared_only,
					  cpu->has_previous ? cpu->previous : NULL,
					  cpu->has_latest ? cpu->latest : NULL);
	}
	jobs_sample(counters->jobs, sample);
}

static void counters_sample(void *state, struct sample *sample)
{
	struct counters *counters = state;
	struct cpu_counters *end = counters->cpus + counters->cpu_count;

	for (struct cpu_counters *cpu = counters->cpus; cpu < end; cpu++)
		if (cpu->open)
			read_cpu(counters, cpu, sample);
	if (counters->open_count < counters->cpu_count && !counters->paused)
		open_new_cpus(counters, false);

	for (size_t i = 0; i < counters->events.group_count; i++) {
		const struct counted_group *counted = &counters->events.groups[i];
		struct block *block =
			record_add_block(sample->record, counted->schema, counted->schema->name);

		for (const struct cpu_counters *cpu = counters->cpus; cpu < end; cpu++)
			if (cpu->shown && (!cpu->shared_only ||
					   counted_group_events_on(counted, cpu->number, true)))
				add_row(counted, cpu, block);
	}
	if (counters->jobs)
		sample_jobs(counters, sample);
	for (struct cpu_counters *cpu = counters->cpus; cpu < end; cpu++)
		advance(cpu);
}

static void counters_set_phase(void *state, uint64_t boundary_ns)
{
	struct counters *counters = state;
	uint64_t interval_ns = counters->cfg->interval_ns;

	counters->phase = (struct phase){ 0 };
	for (struct cpu_counters *cpu = counters->cpus; cpu < counters->cpus + counters->cpu_count;
	     cpu++) {
		if (!cpu->open)
			continue;
		if (cpu->stale_ticks >= STALE_TICKS_OUT_OF_PHASE) {
			tick_restart(counters->tick, cpu->number);
			cpu->offset_ns = monotonic_ns() - boundary_ns;
			cpu->first_tick_ns = boundary_ns + interval_ns;
		}
		/* We were held up, and this tick would come too late: try at the next boundary. */
		if (cpu->offset_ns > MIN(interval_ns / 4, PHASE_OFFSET_MAX_NS)) {
			counters->phase.wanted = true;
			continue;
		}
		if (cpu->stale_ticks >= STALE_TICKS_OUT_OF_PHASE)
			cpu->stale_ticks = 0;
		counters->phase.spread_ns = MAX(counters->phase.spread_ns, cpu->offset_ns);
	}
}

static struct phase counters_phase(void *state)
{
	return ((struct counters *)state)->phase;
}

static void counters_notified(void *state)
{
	struct counters *counters = state;
	bool paused = pause_update(counters->pause);

	if (paused && !counters->paused) {
		for (size_t i = 0; i < counters->cpu_count; i++)
			close_cpu(counters, &counters->cpus[i]);
		pause_release(counters->pause);
	} else if (!paused && counters->paused) {
		struct error err;

		if (counted_set_try(&counters->events, sched_getcpu(), false, &err) < 0)
			error_print(&err);
		open_new_cpus(counters, true);
	}
	counters->paused = paused;
	jobs_notified(counters->jobs);
}

static void counters_check(void *state, struct checklist *list)
{
	const struct counters *counters = state;
	const struct error *reason = &counters->events.default_reason;
	char finding[NAME_MAX_BYTES + 64];
	size_t free_counters;
	struct error none;

	list->add(
		list, "BPF tick",
		tick_reads_times(counters->tick) ?
			"reads counts and their times on each CPU" :
			"this kernel refuses bpf_perf_event_read_value, so the loader reads hardware counters itself, at a higher cost",
		NULL);
	snprintf(finding, sizeof(finding), "the default group is %s, on %zu CPUs%s",
		 counters->events.groups[0].schema->name, counters->open_count,
		 counters->paused ? " (paused)" : "");
	list->add(list, "PMU", finding, reason->cause[0] ? reason : NULL);
	if (reason->cause[0] || counters->paused)
		return;
	free_counters = count_free_counters(sched_getcpu());
	snprintf(finding, sizeof(finding), "%zu on a CPU are not pinned by others", free_counters);
	error_format(&none, "stop the tool that has pinned them", "no counter is free");
	list->add(list, "free counters", finding, free_counters ? NULL : &none);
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

static int raise_descriptor_limit(size_t needed, struct error *err)
{
	struct rlimit limit;

	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = limit.rlim_max;
	if (limit.rlim_max >= needed && setrlimit(RLIMIT_NOFILE, &limit) == 0)
		return 0;
	error_format(err, NULL,
		     "these CPUs and events need %zu open files, but the hard limit is %llu",
		     needed, (unsigned long long)limit.rlim_max);
	error_set_cure(err, "raise it with 'ulimit -n %zu' or LimitNOFILE=, or count fewer with -c",
		       needed);
	return -1;
}

static int add_cpus(struct counters *counters, const struct cpuset *asked,
		    const struct cpuset *possible, const struct cpuset *online, struct run *run,
		    struct error *err)
{
	size_t events = counters->events.event_count, descriptors = DESCRIPTORS_FOR_THE_REST;
	struct cpuset wanted = *asked;

	counted_set_add_owners(&counters->events, &wanted);
	cpuset_for_each (number, &wanted)
		if (cpuset_has(online, number))
			descriptors += 1 + counted_set_events_on(&counters->events, number,
								 !cpuset_has(asked, number));
	if (raise_descriptor_limit(descriptors, err) < 0)
		return -1;
	counters->tick = tick_new(cpuset_limit(possible), events, counters->cfg->interval_ns, err);
	if (!counters->tick)
		return -1;
	if (counters->cfg->jobs) {
		counters->jobs = jobs_new(counters->cfg, &counters->events, counters->tick,
					  cpuset_limit(possible), run, err);
		if (!counters->jobs)
			return -1;
	}
	counters->cpus = xcalloc(cpuset_count(&wanted), sizeof(*counters->cpus));
	cpuset_for_each (number, &wanted) {
		struct cpu_counters *cpu = &counters->cpus[counters->cpu_count++];

		*cpu = (struct cpu_counters){
			.number = number,
			.shared_only = !cpuset_has(asked, number),
			.shown = cpuset_has(online, number),
			.fds = xcalloc(events, sizeof(int)),
			.previous = xcalloc(1, tick_slot_bytes(counters->tick)),
			.latest = xcalloc(1, tick_slot_bytes(counters->tick)),
		};
		if (cpu->shown && !counters->paused && open_cpu(counters, cpu, err) < 0)
			return -1;
		/* One that was named is a gap while it is offline. */
		cpu->shown |= cpuset_has(&counters->cfg->cpus, number);
	}
	return 0;
}

static int counters_open(const struct source_config *cfg, struct run *run, void **state,
			 struct error *err)
{
	struct counters *counters = *state = xcalloc(1, sizeof(*counters));
	struct cpuset possible, online;
	const struct cpuset *asked = cpuset_count(&cfg->cpus) ? &cfg->cpus : &possible;
	int trial_cpu;

	counters->cfg = cfg;
	counters->online_fd = open(CPUS_ONLINE_PATH, O_RDONLY | O_CLOEXEC);
	if (counters->online_fd < 0 || !cpuset_read(CPUS_POSSIBLE_PATH, &possible))
		return error_set(err, "mount /sys", "cannot list the CPUs: %s", strerror(errno));
	read_online(counters, &online);
	trial_cpu = check_cpu_list(asked, &possible, &online, err);
	if (trial_cpu < 0)
		return -1;
	counters->pause = pause_new();
	counters->paused = pause_update(counters->pause);
	if (counters->paused)
		pause_release(counters->pause);
	if (counted_set_init(&counters->events, cfg, run, err) < 0 ||
	    (!counters->paused &&
	     counted_set_try(&counters->events, trial_cpu, cfg->groups.count > 0, err) < 0))
		return -1;
	return add_cpus(counters, asked, &possible, &online, run, err);
}

static void counters_announce(void *state)
{
	const struct counters *counters = state;

	if (counters->events.default_reason.cause[0])
		error_print(&counters->events.default_reason);
	jobs_announce(counters->jobs);
}

static void counters_close(void *state)
{
	struct counters *counters = state;

	for (size_t i = 0; i < counters->cpu_count; i++) {
		close_cpu(counters, &counters->cpus[i]);
		free(counters->cpus[i].fds);
		free(counters->cpus[i].previous);
		free(counters->cpus[i].latest);
	}
	free(counters->cpus);
	jobs_free(counters->jobs);
	tick_free(counters->tick);
	counted_set_free(&counters->events);
	pause_free(counters->pause);
	fd_close(&counters->online_fd);
	buffer_free(&counters->online_text);
	free(counters);
}

const struct source_ops counters_source = {
	.name = "counters",
	.open = counters_open,
	.announce = counters_announce,
	.sample = counters_sample,
	.notified = counters_notified,
	.set_phase = counters_set_phase,
	.phase = counters_phase,
	.check = counters_check,
	.close = counters_close,
};
