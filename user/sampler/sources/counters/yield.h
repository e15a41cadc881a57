/*
 * Leaving the counters to a job. The kernel puts a CPU's events before a task's, and never lets the
 * two take turns: a task's events that do not fit beside ours would count nothing.
 */
#pragma once

#include "sampler/sources/counters/cpus.h"

struct yield {
	struct error problem; /* why it is slow to yield, or does not; or empty */

	/* The rest is private. */
	struct task_events *tasks; /* NULL where nothing yields */
	uint64_t next_look_ns;
};

/* For the default group alone, before cpus_start(). Without it the other calls do nothing. */
void yield_start(struct yield *yield, struct counted_cpus *cpus);
void yield_free(struct yield *yield);

/* Yields if a task has opened events that do not fit. */
void yield_notified(struct yield *yield, struct counted_cpus *cpus);

/* Takes the counters back if all tasks' events fit again. */
void yield_after_sample(struct yield *yield, struct counted_cpus *cpus);

/* Yields or takes the counters back, as the tasks' events require now. */
void yield_look(struct yield *yield, struct counted_cpus *cpus);
