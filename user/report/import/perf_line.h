/* One line of perf stat -x or -j. */
#pragma once

#include "report/import/cells.h"

#define PERF_SEPARATOR_MAX_BYTES 8

enum perf_line_kind {
	PERF_OTHER, /* a program's output, a further metric, or the summary of the intervals */
	PERF_COUNT,
	PERF_DAMAGED,
};

struct perf_line {
	uint64_t end_ns; /* of the interval, from the start; 0 without -I */
	bool has_cpu;
	uint64_t cpu;
	struct span place; /* a socket, die, core or node, as in S0-D0-C1; or empty */
	bool is_counted;
	bool is_rounded; /* by a spreadsheet */
	long double number;
	struct span unit; /* empty for a time, which is in nanoseconds */
	struct span event;
	struct span cgroup; /* with -j; -x gives no way to tell it from the event's name */
	bool is_mean; /* of repeated runs */
	long double running_ns, running_percent;
	long double cpus_utilized; /* or 0 */
};

/* All zero is valid. */
struct perf_parser {
	char separator[PERF_SEPARATOR_MAX_BYTES + 1]; /* of the last count */
	struct cells cells;
};

/* The spans of `parsed` last until the next call. */
enum perf_line_kind perf_line_parse(struct perf_parser *parser, struct span line,
				    struct perf_line *parsed);
