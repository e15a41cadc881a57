/* When a host's jobs ran, for the bars and marks of the page. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/index.h"
#include "lib/base/json.h"
#include "lib/model/record.h"

/* All zero is valid. */
struct job_spans {
	struct index runs; /* by id and start: a restarted service has the same id again */
	struct buffer key;
	size_t left_out;
	uint64_t latest_ms; /* the end of the last record */
	size_t running_count; /* then */
};

void job_spans_add(struct job_spans *spans, const struct record *rec);

/* Past `limit`, drops the shortest of those that have ended. */
void job_spans_cut(struct job_spans *spans, size_t limit);

/* Adds the JSON members "jobs" and "jobsLeftOut". */
void job_spans_format(const struct job_spans *spans, struct json *json);

void job_spans_free(struct job_spans *spans);
