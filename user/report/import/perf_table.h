/* One line of the tables that perf stat prints by default. */
#pragma once

#include "report/import/perf_line.h"

/* `line` is trimmed. A line that is not of a table is PERF_OTHER. */
enum perf_line_kind perf_table_parse(struct perf_parser *parser, struct span line,
				     struct perf_line *parsed);
