/* The page of `explain`: the list of jobs, or one job's findings and charts. */
#pragma once

#include "report/diagnosis/diagnosis.h"
#include "report/formats/output.h"

#define JOB_TRACKS 10

/* All zero is valid. */
struct job_page {
	struct index timelines; /* by the address of a host's evidence */
	struct job_track {
		const char *chart, *line;
		double value; /* the latest; NAN if unknown */
	} tracks[JOB_TRACKS];
};

/* The observer of a struct job_evidence, with the page as its context. */
void job_page_observe(void *page, const struct evidence *host, const struct node_interval *node,
		      const struct job_interval *job, const struct time_split *split);

/* `in_full` needs evidence that was observed, and has its detail. */
void job_page_write(struct job_page *page, const struct diagnoses *diagnoses, bool in_full,
		    struct output *out);

void job_page_free(struct job_page *page);
