/* The schema of a job's row: its own fields, then the events and metrics of all groups. */
#pragma once

#include "sampler/sources/counters/event_set.h"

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

/* One of the tick's events, as far as jobs have it. */
struct job_event {
	size_t field; /* 0 if it belongs to no job, as a socket's events */
	size_t group, group_field; /* where the node's count is */
	bool is_clock; /* it would run on in idle time, so a job gets its CPU time instead */
};

/* Fills `events`, one for each of the set's. The caller frees the schema. NULL on failure. */
struct schema *job_schema_new(const struct event_set *set, struct job_event *events,
			      struct error *err);
