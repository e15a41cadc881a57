/* What the source of jobs keeps for each job of the table. */
#pragma once

#include "lib/model/block.h"
#include "sampler/jobs/job_table.h"
#include "sampler/jobs/usage.h"
#include "sampler/tasks/task_usage.h"

struct job_account {
	const struct job *job;
	struct value owner;
	uint64_t owner_busy_ns; /* of the accumulator that named the owner */
	struct job_usage usage;
	bool has_final_usage; /* read after its last task had gone */
	struct value logged_read_bytes, logged_write_bytes, logged_throttled_us;
	/* Since its last block. */
	struct task_usage tasks;
	struct cpuset allowed_cpus;
	bool has_old_affinity; /* no thread was read since, so allowed_cpus is that of the block */
	uint64_t *cpu_waits_ns; /* for each CPU */
	/* Of the present interval. */
	struct block cpu_times;
	struct value counts[]; /* as in the job's schema */
};
