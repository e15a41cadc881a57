/* One attempt of a job, with the evidence of all its hosts. */
#pragma once

#include "report/analysis/job_parts.h"
#include "report/diagnosis/evidence.h"

/* What is compared to find an imbalance: the finest that the logs show. */
enum worker { WORKER_RANK, WORKER_CORE, WORKER_HOST, WORKER_KINDS };

struct job_case {
	const struct job_total *total; /* its id and its sums */
	const struct evidence **hosts;
	size_t count;
	double sickness; /* 0 if nothing was found */
	char *summary; /* as verdicts_summarise gives it */
	/* Over its hosts; set by job_case_sum. */
	uint64_t from_ms, to_ms;
	double run_s, wanted_s, capacity_s, lost_s[TIME_KINDS];
	double binary_s[BINARY_UNKNOWN + 1]; /* its CPU time on the hosts that were profiled */
	double busy_cores;
	size_t cores;
	struct balance workers[WORKER_KINDS]; /* in shares of each host's time */
	double typical_mhz; /* its hosts' median; unknown unless two of one model have a clock */
};

void job_case_sum(struct job_case *job);

/* A host's part of job->workers[kind]. */
struct balance job_case_workers(const struct job_case *job, const struct evidence *host,
				enum worker kind);

/* Its CPU time in binaries of this kind; unknown without enough of a profile. */
double evidence_binary_s(const struct evidence *host, enum binary_kind kind);

/* Adds the user's name, or the number where this machine has no such user; "-" if unknown. */
void buffer_add_owner(struct buffer *out, struct value uid);

static inline double job_length_s(const struct job_case *job)
{
	return ((double)job->to_ms - (double)job->from_ms) / 1000;
}
