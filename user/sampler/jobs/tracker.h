/* The loader's side of bpf/jobs.bpf.c. */
#pragma once

#include "job_cell.h"
#include "sampler/jobs/fields.h"
#include "sampler/jobs/layout.h"
#include "sampler/sources/counters/tick.h"

struct tracker;

struct tracker_config {
	const struct job_layout *layout;
	const struct job_event *events;
	size_t event_count;
	int cpu_limit;
	/* Gets all but JOB_TASK_MOVED. `path` is for JOB_MADE, and starts at our root. */
	void (*take_event)(void *context, const struct cgroup_event *event, const char *path);
	void *context;
};

/* The cells as they were at one moment, by CPU and then by cgroup. */
struct cell_entry {
	struct job_cell_key key;
	const struct job_cell *cell;
};

/* Attaches, and has `tick` run our programs. News raises SIGIO. NULL on failure. */
struct tracker *tracker_new(const struct tracker_config *cfg, struct tick *tick, struct error *err);
void tracker_free(struct tracker *tracker);

/* Calls `take_event` for all that has come. False if some was lost. */
bool tracker_read_events(struct tracker *tracker);

/* Whether the kernel side treats a cgroup as no job. */
void tracker_ignore(struct tracker *tracker, uint64_t cgroup_id, bool is_ignored);

/* Nothing is counted there until the CPU's next reading. */
void tracker_stop_cpu(struct tracker *tracker, int cpu);

/*
 * Takes out of the kernel the cells that began before `closed_ns[cpu]`, the CPU's latest reading.
 * They are valid until the next call.
 */
size_t tracker_take_cells(struct tracker *tracker, const uint64_t *closed_ns,
			  const struct cell_entry **entries);
