/* A function's figures as a line of text, CSV or JSON. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/error.h"
#include "trace/calls/statistics.h"

struct calls_line {
	uint64_t start_ms, end_ms; /* Unix time */
	const char *binary, *function;
	bool knows_failure;
	struct statistics statistics;
};

struct calls_format {
	const char *name;
	const char *header; /* before the first report */
	const char *separator; /* between reports */
	void (*add_line)(struct buffer *out, const struct calls_line *line);
};

extern const struct calls_format *const calls_default_format;

/* An option's parser; the target is a const struct calls_format *. */
int option_calls_format(void *target, const char *text, struct error *err);
