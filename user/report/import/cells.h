/*
 * The table reading of all importers: lines as a tool wrote them or a spreadsheet saved them, their
 * headings, cells and numbers.
 */
#pragma once

#include "lib/base/buffer.h"
#include "lib/model/value.h"

/* Above a column for each rank of a large job. */
#define CELLS_MAX 65536

/* All zero is valid. */
struct cells {
	struct span *items; /* within the line; trimmed, and without quotes around them */
	size_t count; /* without the empty ones at the end */
	size_t capacity;
	char separator; /* of the last heading; 0 for blanks */
	struct buffer line, name;
};

/* False if there are more than CELLS_MAX. */
bool cells_split(struct cells *cells, struct span line, struct span separator);

/* The same for a separator of one character, where 0 or a blank stands for any blanks. */
bool cells_split_by(struct cells *cells, struct span line, char separator);

/* Splits the line as the last heading was. Returns it as line_as_typed() does. */
struct span cells_read(struct cells *cells, struct span line);

/* If the line starts with `key`, with or without its #, splits it by what follows that. */
bool cells_split_heading(struct cells *cells, struct span line, const char *key);

/* True if `is_sign` is true for a line at the head of a file. It gets cells to work with. */
bool head_has_sign(struct span head, bool (*is_sign)(struct cells *, struct span line, void *state),
		   void *state);

void cells_free(struct cells *cells);

/* Empty past the last. */
struct span cells_at(const struct cells *cells, size_t index);

/* The text from one cell to a later one. */
struct span cells_join(const struct cells *cells, size_t first, size_t last);

/*
 * A name that held the separator and so fell into several cells; valid until the next call. A
 * spreadsheet puts its own separator for the name's commas, and that is undone.
 */
struct span cells_name(struct cells *cells, size_t first, size_t last, bool has_blanks);

/* Takes a prefix, in any case, off the text. */
bool take_prefix(struct span *text, const char *prefix);

/*
 * Takes a key, maybe in quotes, and the separator after it. Gives that separator, or else 0. Blanks
 * may follow a # that starts the key.
 */
char take_key(struct span *line, const char *key);

/* `words` ends with NULL. */
bool is_one_of(struct span word, const char *const *words);

/* The line trimmed, without a terminal's colours or a web page's no-break spaces; maybe in `room`.
 */
struct span line_as_typed(struct span line, struct buffer *room);

/* A finite number, with a decimal point or comma. A long double holds any 64-bit count exactly. */
bool cell_number(struct span cell, long double *number);

/* A number that a tool has rounded for show. */
struct shown_number {
	double value;
	double rounding; /* half a unit of its last digit */
	bool may_be_grouped; /* as 6,000, if a spreadsheet saved it */
	bool is_bytes; /* it had a unit, as 21.8G */
};

/* With a decimal point or comma, and maybe an exponent, % or a unit after it. */
bool cell_shown_number(struct span cell, struct shown_number *number);

/* How many whole numbers the text is; 0 if it holds anything else. */
size_t count_whole_numbers(struct span text);

/* An event's count. One of 2^63 or more is a negative difference that wrapped around. */
struct value value_of_count(long double number, unsigned decimals);

/* The number as the value of a field with so many decimals. */
struct value value_of_number(long double number, unsigned decimals);
