/* The loader's side of bpf/jobs.bpf.c. */
#pragma once

#include "job_accumulator.h"
#include "sampler/jobs/job_table.h"
#include "sampler/sources/counters/tick.h"
#include "sampler/sources/jobs/fields.h"
#include "sampler/tasks/task_watch.h"

struct tracker;

struct tracker_config {
	const struct job_table *table;
	const struct job_event *events;
	size_t event_count;
	int cpu_limit;
	const struct task_watch *tasks; /* may be NULL */
};

/* The accumulators as they were at one moment, by CPU and then by cgroup. */
struct accumulator_entry {
	struct job_accumulator_key key;
	const struct job_accumulator *accumulator;
};

/* Attaches, and has `tick` run our programs. NULL on failure. */
struct tracker *tracker_new(const struct tracker_config *cfg, struct tick *tick, struct error *err);
void tracker_free(struct tracker *tracker);

/* False if some wait for I/O since the call before could not be timed. */
bool tracker_has_timed_all_waits(struct tracker *tracker);

/* After JOB_TASK_MOVED: has each CPU look again which job its task belongs to. */
void tracker_follow_moved_tasks(const struct tracker *tracker);

/*
 * Takes out of the kernel the accumulators that began before `closed_ns[cpu]`, the CPU's latest
 * reading. They are valid until the next call.
 */
size_t tracker_take_accumulators(struct tracker *tracker, const uint64_t *closed_ns,
				 const struct accumulator_entry **entries);
