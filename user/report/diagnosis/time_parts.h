/* How a job's time divides, for people to read. */
#pragma once

#include "report/diagnosis/job_case.h"

#define TIME_PARTS_MAX 16

struct time_part {
	const char *group; /* running, waiting or blocked */
	const char *title;
	double seconds, share; /* of its threads */
};

/* The parts add up to its running, waiting and blocked time, less those too small to show. */
size_t job_time_parts(const struct job_case *job, struct time_part parts[TIME_PARTS_MAX]);

/* As "alice, 8 cores on n07 and n08, 12 s from 2027-01-04 17:05:10 UTC". */
void job_describe(const struct job_case *job, struct buffer *out);

/* Its busy cores, memory and I/O in a sentence. */
void job_describe_use(const struct job_case *job, struct buffer *out);
