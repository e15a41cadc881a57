/* The source of per-CPU perf counts: makes rows of the CPUs' readings, obeys a pause, and yields.
 */
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

#include "lib/base/alloc.h"
#include "sampler/sources/counters/cpus.h"
#include "sampler/sources/counters/trial.h"
#include "sampler/sources/counters/yield.h"
#include "sampler/sources/pause.h"
#include "sampler/sources/source.h"

struct counters {
	struct event_set events;
	struct counted_cpus cpus;
	struct pause *pause;
	struct yield yield;
};

static void add_row(const struct event_group *counted, const struct counted_cpu *cpu,
		    struct block *block)
{
	bool counted_through = cpu->has_previous && cpu->has_latest;
	struct value *values =
		block_add_row(block, cpu->number,
			      counted_through ? cpu->latest->time_ns - cpu->previous->time_ns : 0);

	event_group_values(counted, cpu->number, cpu->shared_only, cpu->previous->events,
			   counted_through ? cpu->latest->events : NULL, values);
	for (size_t i = 0; cpu->began_late && i < block->schema->field_count; i++)
		values[i].state = state_worse(values[i].state, STATE_PARTIAL);
}

static void counters_sample(void *state, struct sampling *sample)
{
	struct counters *counters = state;
	struct counted_cpus *cpus = &counters->cpus;

	cpus_read(cpus, sample);
	for (size_t i = 0; i < counters->events.group_count; i++) {
		const struct event_group *counted = &counters->events.groups[i];
		struct block *block =
			record_add_block(sample->record, counted->schema, counted->schema->name);

		for_each_cpu (cpu, cpus)
			if (cpu->shown && (!cpu->shared_only ||
					   event_group_events_on(counted, cpu->number, true)))
				add_row(counted, cpu, block);
	}
}

static void counters_finish(void *state)
{
	struct counters *counters = state;

	cpus_advance(&counters->cpus);
	yield_after_sample(&counters->yield, &counters->cpus);
}

static void counters_set_phase(void *state, uint64_t boundary_ns)
{
	cpus_set_phase(&((struct counters *)state)->cpus, boundary_ns);
}

static struct phase counters_phase(void *state)
{
	return ((struct counters *)state)->cpus.phase;
}

/* Without the look at jobs' events, we would not notice when one takes the cycle counter. */
static void narrow_unless_yielding(struct counters *counters)
{
	if (!counters->yield.tasks)
		trial_undo_widening(&counters->events);
}

static void counters_notified(void *state)
{
	struct counters *counters = state;
	bool paused = pause_update(counters->pause);

	if (paused && !counters->cpus.paused) {
		cpus_pause(&counters->cpus);
		pause_release(counters->pause);
	} else if (!paused && counters->cpus.paused) {
		struct error err;

		if (trial_fit_groups(&counters->events, sched_getcpu(), false, &err) < 0)
			error_print(&err);
		narrow_unless_yielding(counters);
		yield_look(&counters->yield, &counters->cpus);
		cpus_resume(&counters->cpus);
	}
	yield_notified(&counters->yield, &counters->cpus);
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
		tick_reads_times(counters->cpus.tick) ?
			"reads counts and their times on each CPU" :
			"this kernel refuses bpf_perf_event_read_value, so the loader reads hardware counters itself, at a higher cost",
		NULL);
	snprintf(finding, sizeof(finding), "the default group is %s, on %zu CPUs%s",
		 counters->events.groups[0].schema->name, counters->cpus.open_count,
		 counters->cpus.paused ? " (paused)" : "");
	list->add(list, "PMU", finding, reason->cause[0] ? reason : NULL);
	if (reason->cause[0] || counters->cpus.paused)
		return;
	list->add(list, "jobs' counters",
		  "the default group yields to a task's events that do not fit beside it",
		  counters->yield.problem.cause[0] ? &counters->yield.problem : NULL);
	free_counters = trial_count_free_counters(sched_getcpu());
	snprintf(finding, sizeof(finding), "%zu on a CPU are not pinned by others", free_counters);
	error_format(&none, "stop the tool that has pinned them", "no counter is free");
	list->add(list, "free counters", finding, free_counters ? NULL : &none);
}

static int counters_open(const struct source_config *cfg, struct run *run, void **state,
			 struct error *err)
{
	struct counters *counters = *state = xcalloc(1, sizeof(*counters));
	int trial_cpu = cpus_init(&counters->cpus, cfg, &counters->events, err);

	if (trial_cpu < 0)
		return -1;
	counters->pause = pause_new(PAUSE_COUNTERS);
	counters->cpus.paused = pause_update(counters->pause);
	if (counters->cpus.paused)
		pause_release(counters->pause);
	if (event_set_init(&counters->events, cfg, run, err) < 0 ||
	    (!counters->cpus.paused &&
	     trial_fit_groups(&counters->events, trial_cpu, cfg->groups.count > 0, err) < 0))
		return -1;
	if (!cfg->groups.count && !counters->events.default_reason.cause[0])
		yield_start(&counters->yield, &counters->cpus);
	narrow_unless_yielding(counters);
	if (cpus_start(&counters->cpus, err) < 0)
		return -1;
	cfg->shared->cpus = &counters->cpus;
	return 0;
}

static void counters_announce(void *state)
{
	const struct counters *counters = state;
	struct error reason = counters->events.default_reason;

	if (reason.cause[0]) {
		error_prefix(&reason, "counting the group %s",
			     counters->events.groups[0].schema->name);
		error_print(&reason);
	}
	if (counters->yield.problem.cause[0])
		error_print(&counters->yield.problem);
}

static void counters_close(void *state)
{
	struct counters *counters = state;

	cpus_free(&counters->cpus);
	yield_free(&counters->yield);
	event_set_free(&counters->events);
	pause_free(counters->pause);
	free(counters);
}

const struct source_ops counters_source = {
	.name = "counters",
	.open = counters_open,
	.announce = counters_announce,
	.sample = counters_sample,
	.finish = counters_finish,
	.notified = counters_notified,
	.set_phase = counters_set_phase,
	.phase = counters_phase,
	.check = counters_check,
	.close = counters_close,
};
