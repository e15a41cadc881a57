/* The names by which the sampler and the reports know a job's blocks. docs/jobs.md explains them.
 */
#pragma once

#include <stdio.h>

#include "lib/base/span.h"
#include "lib/model/block.h"

#define JOB_SCOPE "job"
#define JOB_CPU_SCOPE "jobcpu"
#define JOB_LIMIT_SCOPE "joblimit"
#define JOB_OTHER "other"

#define JOB_CPU_TIME "cpu_s"
#define JOB_START "start_s"
#define JOB_END "end_s"
#define JOB_OWNER "owner_uid"
#define JOB_CPUS "allocated_cpus"
#define JOB_MEMORY "memory_bytes"
#define JOB_MEMORY_PEAK "memory_peak_bytes"
#define JOB_MEMORY_LIMIT "memory_limit_bytes"
#define JOB_READ "read_bytes"
#define JOB_WRITTEN "write_bytes"

#define JOB_CPU_ALLOCATED "allocated"

#define JOB_LIMIT_REFUSED "refused_jobs"
#define JOB_LIMIT_UNPLACED "unplaced_s"

/*
 * A job that starts again under an id that has ended is a new attempt, named ID/2, ID/3 and so on.
 * No id has a slash after its first character.
 */
static inline struct span job_id_of(const char *name)
{
	return (struct span){ name, name[0] ? 1 + strcspn(name + 1, "/") : 0 };
}

/* `attempt` counts from 1. An id that leaves no room for the number is cut. */
static inline void job_name_attempt(char name[NAME_MAX_BYTES + 1], struct span id, unsigned attempt)
{
	char suffix[16] = "";
	size_t room = NAME_MAX_BYTES;

	if (attempt > 1)
		room -= (size_t)snprintf(suffix, sizeof(suffix), "/%u", attempt);
	id.length = id.length < room ? id.length : room;
	memcpy(name, id.data, id.length);
	memcpy(name + id.length, suffix, strlen(suffix) + 1);
}

/* True for both kinds of block that are named after a job. */
static inline bool block_is_of_job(const struct block *block)
{
	return strcmp(block->schema->scope, JOB_SCOPE) == 0 ||
	       strcmp(block->schema->scope, JOB_CPU_SCOPE) == 0;
}
