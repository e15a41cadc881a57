/* The schema of a job's row: its own fields, the events of all groups, and its late fields. */
#pragma once

#include "sampler/sources/counters/event_set.h"
#include "sampler/tasks/task_usage.h"

enum job_field {
	JOB_FIELD_CPU_TIME,
	JOB_FIELD_START,
	JOB_FIELD_END,
	JOB_FIELD_OWNER,
	JOB_FIELD_CPUS,
	JOB_FIELD_MEMORY,
	JOB_FIELD_MEMORY_PEAK,
	JOB_FIELD_MEMORY_LIMIT,
	JOB_FIELD_READ,
	JOB_FIELD_WRITTEN,
	JOB_FIELD_FIRST_EVENT,
};

/* These follow the events, so that the fields of 0.2.0 keep their places in a line. */
enum job_late_field {
	JOB_LATE_THROTTLED,
	JOB_LATE_QUOTA,
	JOB_LATE_FIRST_USAGE,
	JOB_LATE_FIELDS = JOB_LATE_FIRST_USAGE + TASK_USAGE_FIELDS,
};

/* How many fields come before the late ones. */
static inline size_t job_early_fields(const struct schema *job)
{
	return job->field_count - JOB_LATE_FIELDS;
}

/* One of the tick's events, as far as jobs have it. */
struct job_event {
	size_t field; /* 0 if it belongs to no job, as a socket's events */
	size_t group, group_field; /* where the node's count is */
	bool is_clock; /* it would run on in idle time, so a job gets its CPU time instead */
};

/* Fills `events`, one for each of the set's. The caller frees the schema. NULL on failure. */
struct schema *job_schema_new(const struct event_set *set, struct job_event *events,
			      struct error *err);
