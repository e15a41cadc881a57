/* Why jobs were slow: the way in for `explain`, `report --job` and `top`. */
#pragma once

#include "report/analysis/job_parts.h"
#include "report/diagnosis/checks.h"

/* All zero is valid. */
struct job_evidence {
	const char *only_job; /* an id; or NULL for all. Only then is each job's detail kept */
	/* Called for each interval of each job that has its CPU time. May be NULL. */
	void (*observe)(void *context, const struct evidence *evidence,
			const struct node_interval *node, const struct job_interval *job,
			const struct time_split *split);
	void *context;
	struct totals totals; /* of the jobs' own rows */
	struct index hosts;
	struct node_interval node;
	struct time_split split;
	struct record part, job_rows;
};

void job_evidence_add(struct job_evidence *all, const struct sample *sample);
void job_evidence_free(struct job_evidence *all);

struct diagnoses {
	struct job_case *jobs; /* the sickest first */
	size_t count;
	struct index totals;
};

/* They point into `all`, and hold until more is added to it. */
struct diagnoses job_diagnoses(struct job_evidence *all);
void diagnoses_free(struct diagnoses *diagnoses);

/* By its id and attempt, as 4711/2. NULL if there is none. */
const struct job_case *diagnoses_find(const struct diagnoses *diagnoses, const char *id);
