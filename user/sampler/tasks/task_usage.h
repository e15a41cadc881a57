/* What some threads did in an interval, and the fields that a job's and a process's row share. */
#pragma once

#include "lib/model/schema.h"
#include "lib/model/value.h"
#include "task_reading.h"

struct task_usage {
	uint64_t counts[TASK_COUNTS];
	/* At the interval's end. */
	uint64_t threads, blocked_threads;
	uint64_t resident_bytes, swapped_bytes;
};

/* How far an interval's usage can be trusted. */
struct task_states {
	enum state counts[TASK_COUNTS];
	enum state levels;
};

enum { TASK_USAGE_FIELDS = 18 };

static inline void task_usage_add(struct task_usage *sum, const struct task_usage *more)
{
	for (size_t i = 0; i < TASK_COUNTS; i++)
		sum->counts[i] += more->counts[i];
	sum->threads += more->threads;
	sum->blocked_threads += more->blocked_threads;
	sum->resident_bytes += more->resident_bytes;
	sum->swapped_bytes += more->swapped_bytes;
}

/* Adds TASK_USAGE_FIELDS fields. The two names are those of the bytes of system calls. */
void task_usage_add_fields(struct schema *schema, const char *read_name, const char *write_name);

/* What a row says beside its threads' usage. */
struct task_row {
	struct value cpu_ns; /* to be split into user and system time */
	const char *job_id; /* NULL for no job */
	size_t allowed_cpus; /* 0 if unknown */
};

void task_usage_fill(const struct task_usage *usage, const struct task_states *states,
		     const struct task_row *row, struct value *values);

extern const struct field job_number_field;

/* `id` is NULL for no job. */
struct value job_number_value(const char *id);
