/* A table as CSV or as JSON Lines, from the same calls. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/error.h"

/* Each command lays out its own text; this writer takes the other two. */
enum row_format { ROW_TEXT, ROW_CSV, ROW_JSON };

/* The parser of --format, for a target of type enum row_format. */
int option_row_format(void *target, const char *text, struct error *err);

/* Add a cell for each column, in order, and then call row_end. */
struct row_writer {
	enum row_format format;
	const char *const *columns; /* names that need no quoting; ends with NULL */
	struct buffer *out;
	size_t column; /* of the next cell */
};

/* The line of column names. JSON Lines has none. */
void row_heading(const struct row_writer *row);

/* Starts a cell and returns `has_value`. If that is true, the caller adds a number to `out`. */
bool row_cell(struct row_writer *row, bool has_value);

/* A NULL text and a number that is not finite give an empty cell, or null. */
void row_text(struct row_writer *row, const char *text);
void row_double(struct row_writer *row, double number);

/* number / 10^decimals, exactly. */
void row_decimal(struct row_writer *row, bool has_value, uint64_t number, unsigned decimals);

void row_end(struct row_writer *row);

/* What stands in a cell that has no value. */
static inline const char *row_null(const struct row_writer *row)
{
	return row->format == ROW_JSON ? "null" : "";
}
