/* The names by which the sampler and the reports know a job's blocks. docs/jobs.md explains them.
 */
#pragma once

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

/* True for both kinds of block that are named after a job. */
static inline bool block_is_of_job(const struct block *block)
{
	return strcmp(block->schema->scope, JOB_SCOPE) == 0 ||
	       strcmp(block->schema->scope, JOB_CPU_SCOPE) == 0;
}
