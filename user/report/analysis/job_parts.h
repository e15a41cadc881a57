/* A job as the sum of its parts on each host. */
#pragma once

#include "report/analysis/totals.h"

struct job_part {
	const struct total *host;
	const struct block *row; /* scope "job" */
	const struct block *cpus; /* scope "jobcpu"; or NULL */
};

struct job_total {
	const char *id; /* with the number of a later attempt, as 4711/2 */
	struct job_part *parts; /* in the order of the hosts */
	size_t count, capacity;
};

/* Fills `jobs` with a struct job_total for each attempt, by name. They point into `totals`, which
 * is settled. */
void job_totals_gather(struct index *jobs, const struct totals *totals);
void job_totals_free(struct index *jobs);

/* Over all parts: the first start, the last end, the common owner, or else the sum. */
struct value job_total_value(const struct job_total *job, const char *field);

/* How many CPUs it kept busy on average, summed over its hosts. */
struct real job_busy_cpus(const struct job_total *job);

/* Prepares a job's block that has a row for each host, so that its rows can be summed. */
void job_block_join_hosts(struct block *block);
