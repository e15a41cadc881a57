/* Counts for each job. It works on the readings of the source of counters, which drives it. */
#pragma once

#include "sampler/sources/counters/event_set.h"
#include "sampler/sources/counters/tick.h"

struct jobs;

/* Before any CPU's tick is started. `cfg->jobs` is not NULL. NULL on failure. */
struct jobs *jobs_new(const struct source_config *cfg, const struct event_set *set,
		      struct tick *tick, int cpu_limit, struct run *run, struct error *err);

/* These four do nothing with NULL. */
void jobs_free(struct jobs *jobs);
void jobs_announce(struct jobs *jobs);
void jobs_notified(struct jobs *jobs);

/* Where there is cgroup v2, adds a line that says whether the programs load and attach. */
void jobs_check(const struct event_set *set, struct checklist *list);

/* After the CPU's tick has been stopped. */
void jobs_stop_cpu(struct jobs *jobs, int cpu);

/*
 * Before jobs_sample(), for each CPU in the record. It is not shown if it is read only for its
 * socket's events. Either reading is NULL if there is none; they must last until then.
 */
void jobs_set_readings(struct jobs *jobs, int cpu, bool is_shown, const struct tick_slot *previous,
		       const struct tick_slot *latest);

/* The record's last blocks must be those of the groups. */
void jobs_sample(struct jobs *jobs, struct sampling *sample);
