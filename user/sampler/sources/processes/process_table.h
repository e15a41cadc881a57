/* What each process has done in the present interval. Short processes do not make it grow. */
#pragma once

#include "sampler/tasks/task_watch.h"

enum { RANKINGS = 4, RANKED_MAX = 8 };

/* The processes of one job, or of none. */
struct process_job {
	const char *id; /* NULL for none */
	struct task_usage rest; /* of those that get no row */
	struct process *first[RANKINGS][RANKED_MAX]; /* working memory for choosing the rows */
	size_t members; /* that live on; counted when the table is reset */
};

/* One process, or short ones of one name and job. */
struct process {
	char name[TASK_NAME_BYTES];
	uint32_t pid; /* 0 for several */
	uint32_t uid;
	bool has_several_owners;
	bool was_alive; /* at this sample or the one before */
	bool is_shown;
	bool was_busy; /* in the latest interval whose rows were chosen */
	uint64_t start_ns; /* of its oldest thread that was seen */
	struct process_job *job;
	struct task_usage usage;
	/* Of the thread that ran and waited longest. */
	uint64_t busiest_ns;
	uint32_t cpu, allowed_cpus; /* neither is known while the second is 0 */
};

/* All zero but for `interval_ns` is an empty table. */
struct process_table {
	uint64_t interval_ns;
	struct index processes; /* by id and name, as an exec changes the name */
	size_t next_process; /* where the next thread's is likely to be */
	struct index short_ones; /* by job and name */
	struct index jobs; /* by id */
	size_t fold_at; /* the number of processes at which the short ones are next summed */
};

task_listener_fn process_table_take;

/* Once all threads have been read: sums the short processes that have ended by name. */
void process_table_fold(struct process_table *table);

/* Begins the next interval. */
void process_table_reset(struct process_table *table);
void process_table_free(struct process_table *table);
