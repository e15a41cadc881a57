/* Folds an interval's samples into a bounded number of rows that still add up for each job. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "profile_key.h"

/* Rows of one binary in several processes. Past them a job has one row for all the rest. */
#define PROFILE_SHARED_ROWS_MAX 256

struct profile_row {
	const char *job; /* its id */
	struct profile_key key; /* `key.job` is not looked at */
	uint64_t samples;
	uint64_t process_samples; /* private */
};

struct profile_limits {
	size_t process_rows; /* the busiest processes get these, each with all its binaries */
	uint64_t least_samples; /* of a process with rows of its own */
};

/* Works in place, and gives the number left. They are ordered by job, process and binary. */
size_t profile_rows_fold(struct profile_row *rows, size_t count, struct profile_limits limits);
