/* Tallies of who is to blame. Each is an index of struct suspect, of bounded size. */
#pragma once

#include "report/diagnosis/time_split.h"

/* A process, job, binary, disk or mount, and how much is put down to it. */
struct suspect {
	char *name, *job; /* either may be NULL */
	uint64_t pid;
	double amount;
};

void accuse(struct index *suspects, struct span name, const char *job, uint64_t pid, double amount);

/* Puts what the job lost to neighbours in this interval down to those that ran on its cores. */
void accuse_neighbours(struct index *suspects, const struct node_interval *node,
		       const struct job_interval *job, const struct time_split *split);

/* Makes `chosen` a copy of the one with the highest amount, or all zero. */
void choose_suspect(struct suspect *chosen, const struct index *suspects);

void suspect_clear(struct suspect *suspect);
void suspect_free(void *item);
