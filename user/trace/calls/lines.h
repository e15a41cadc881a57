/* A function's figures as a line of text, CSV or JSON. */
#pragma once

#include "lib/base/row_writer.h"
#include "trace/calls/statistics.h"

struct calls_line {
	uint64_t start_ms, end_ms; /* Unix time */
	const char *binary, *function;
	bool knows_failure;
	struct statistics statistics;
};

/* What comes before a report's lines. */
void calls_add_heading(struct buffer *out, enum row_format format, bool is_first_report);
void calls_add_line(struct buffer *out, enum row_format format, const struct calls_line *line);
