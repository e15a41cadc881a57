/* The loader's side of bpf/jobs.bpf.c. */
#pragma once

#include "job_accumulator.h"
#include "sampler/jobs/job_table.h"
#include "sampler/sources/counters/tick.h"
#include "sampler/sources/jobs/fields.h"
#include "sampler/tasks/task_watch.h"

/* The accumulators as they were at one moment, by CPU and then by cgroup. */
struct accumulator_entry {
	struct job_accumulator_key key;
	const struct job_accumulator *accumulator;
};

/* Set the members up to `tasks`; the others start as zero. */
struct tracker {
	const struct job_table *table;
	const struct job_event *events;
	size_t event_count;
	int cpu_limit;
	const struct task_watch *tasks; /* may be NULL */
	struct jobs_bpf *bpf;
	struct tick *tick; /* NULL until it runs our programs */
	size_t accumulator_bytes, cpu_bytes;
	uint32_t accumulator_limit;
	uint64_t untimed_io_waits;
	/* Each has room for all accumulators, but only the pages in use take memory. */
	struct job_accumulator_key *keys;
	char *accumulators;
	struct accumulator_entry *entries;
};

/* Attaches, and has `tick` run our programs. Stop it even after a failure. */
int tracker_start(struct tracker *tracker, struct tick *tick, struct error *err);
void tracker_stop(struct tracker *tracker);

/* False if some wait for I/O since the call before could not be timed. */
bool tracker_has_timed_all_waits(struct tracker *tracker);

/* After JOB_TASK_MOVED: has each CPU look again which job its task belongs to. */
void tracker_follow_moved_tasks(const struct tracker *tracker);

/*
 * Takes out of the kernel the accumulators that began before `closed_ns[cpu]`, the CPU's latest
 * reading. They are in `entries` until the next call. Gives their number.
 */
size_t tracker_take_accumulators(struct tracker *tracker, const uint64_t *closed_ns);
