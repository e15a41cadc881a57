/* One line of perf stat, in any of its forms. */
#pragma once

#include "report/import/cells.h"

#define PERF_SEPARATOR_MAX_BYTES 8

enum perf_line_kind {
	PERF_OTHER, /* a program's output, a further metric, or the summary of the intervals */
	PERF_COUNT,
	PERF_DAMAGED,
	PERF_UNREAD, /* it seems to have a count, but in no known form */
	PERF_TITLE, /* of a table */
	PERF_ELAPSED, /* below a table; `number` has it in nanoseconds */
	PERF_USAGE, /* the user or system time below that, as a count */
};

struct perf_line {
	uint64_t end_ns; /* of the interval, from the start; 0 without -I */
	bool has_cpu;
	uint64_t cpu;
	struct span place; /* a socket, die, core, node or thread, as in S0-D0-C1; or empty */
	bool is_of_thread;
	bool is_of_core; /* an event with percore=1, among those of single CPUs */
	bool is_of_table;
	bool is_counted;
	bool is_rounded; /* by a spreadsheet */
	long double number;
	struct span unit; /* empty for a time, which is in nanoseconds */
	struct span event;
	struct span cgroup; /* -x gives no way to tell it from the event's name */
	bool is_mean; /* of repeated runs */
	long double running_ns, running_percent;
};

/* All zero is valid. */
struct perf_parser {
	char separator[PERF_SEPARATOR_MAX_BYTES + 1]; /* of the last count */
	struct cells cells;
	bool is_in_table, had_intervals; /* of the default form */
};

/* The spans of `parsed` last until the next call. */
enum perf_line_kind perf_line_parse(struct perf_parser *parser, struct span line,
				    struct perf_line *parsed);

/* One that perf's own drivers use. */
bool perf_is_usual_unit(struct span word);

/* For the parser of tables. */
bool perf_line_take_end(struct span word, struct perf_line *parsed);
bool perf_line_take_count(struct span text, struct perf_line *parsed);

/* Takes what stands before the count, from cell `at` on. Gives the place of the count. */
size_t perf_line_take_counter(const struct cells *cells, size_t at, struct perf_line *parsed);

/* Checks the event's name, and converts times to nanoseconds. False if it cannot be a count. */
bool perf_line_settle(struct perf_line *parsed, bool is_fractional);
