/* When a host's jobs ran and how busy they were, for the bars and marks of the page. */
#pragma once

#include "lib/base/index.h"
#include "lib/base/json.h"
#include "report/analysis/job_attempts.h"

/* All zero is valid. */
struct job_spans {
	struct index runs; /* by the name of their attempt, as in the totals */
	struct job_attempts attempts;
	uint64_t record_count;
	double seen_ms; /* summed over the jobs */
	size_t left_out;
	uint64_t latest_ms; /* the end of the last record */
	size_t running_count; /* then */
};

/* The jobs share `slots` for their busy time, each by how long it was seen. */
void job_spans_add(struct job_spans *spans, const struct sample *sample, size_t slots);
void job_spans_settle(struct job_spans *spans, size_t slots);

/* Past `limit`, drops the shortest of those that have ended. */
void job_spans_cut(struct job_spans *spans, size_t limit);

/* Adds the JSON members "jobs" and "jobsLeftOut". The spans are settled. */
void job_spans_format(const struct job_spans *spans, struct json *json);

void job_spans_free(struct job_spans *spans);
