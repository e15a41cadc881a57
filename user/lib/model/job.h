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

/* A fact of a run whose one job is a command: it shares its host, and its cgroups' limits. */
#define JOB_KIND_FACT "jobs.kind"
#define JOB_KIND_COMMAND "command"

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

#define JOB_THROTTLED "throttled_s"
#define JOB_CPU_QUOTA "quota_cpus"
#define JOB_FILE_READ "file_read_bytes"
#define JOB_FILE_WRITTEN "file_write_bytes"

/* Both a job's row and a process's have these. */
#define JOB_NUMBER "job_number"
#define TASK_USER_TIME "user_s"
#define TASK_SYSTEM_TIME "system_s"
#define TASK_WAIT "wait_s"
#define TASK_IO_WAIT "io_wait_s"
#define TASK_READS "reads"
#define TASK_WRITES "writes"
#define TASK_STORAGE_READ "storage_read_bytes"
#define TASK_STORAGE_WRITTEN "storage_write_bytes"
#define TASK_MAJOR_FAULTS "major_faults"
#define TASK_OOM_KILLS "oom_kills"
#define TASK_THREADS "threads"
#define TASK_BLOCKED_THREADS "blocked_threads"
#define TASK_RSS "rss_bytes"
#define TASK_SWAP "swap_bytes"
#define TASK_ALLOWED_CPUS "allowed_cpus"

/* A row of JOB_CPU_SCOPE also has JOB_CPU_TIME and TASK_WAIT. */
#define JOB_CPU_ALLOCATED "allocated"
#define JOB_CPU_ALLOWED "allowed"

/*
 * Its blocks are NAME/PID; NAME/many@JOB for short processes of one name; and rest@JOB for all
 * that have no row. They also have JOB_CPU_TIME, JOB_OWNER, JOB_READ and JOB_WRITTEN.
 */
#define PROCESS_SCOPE "process"
#define PROCESS_LAST_CPU "last_cpu"
#define PROCESS_AGE "age_s" /* with 9 decimals */

/* A block NAME/PID for each process that was killed for lack of memory. */
#define VICTIM_SCOPE "victim"
#define VICTIM_TIME "killed_s" /* beside TASK_OOM_KILLS and JOB_NUMBER */

#define TASK_LIMIT_SCOPE "tasklimit"
#define TASK_LIMIT_LOST "lost_tasks"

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

/*
 * Values are numbers, so a process's row names its job by this one: the id where that is a plain
 * number, else a hash of 15 digits, which a double holds exactly. `other` has none.
 */
static inline uint64_t job_number_of(struct span id)
{
	const uint64_t first_hash = 100000000000000;
	uint64_t number, hash = 0xcbf29ce484222325;

	if (span_to_u64(id, &number) && number < first_hash && id.data[0] != '0')
		return number;
	for (size_t i = 0; i < id.length; i++)
		hash = (hash ^ (unsigned char)id.data[i]) * 0x100000001b3;
	return first_hash + hash % (9 * first_hash);
}

/* The NAME in a block of a process or victim, which may hold any bytes. Empty for rest@JOB. */
static inline struct span process_name_of(const char *block_name)
{
	const char *slash = strrchr(block_name, '/');

	return (struct span){ block_name, slash ? (size_t)(slash - block_name) : 0 };
}

/* True for both kinds of block that are named after a job. */
static inline bool block_is_of_job(const struct block *block)
{
	return block->schema->traits->is_job || block->schema->traits->is_job_detail;
}

/* True for a job's own row, but not for that of `other`. */
static inline bool block_is_job(const struct block *block)
{
	return block->schema->traits->is_job && block->row_count &&
	       strcmp(block->name, JOB_OTHER) != 0;
}
