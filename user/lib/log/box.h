/* A table in LIKWID's frame, with LIKWID's way of writing numbers. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/model/block.h"

/* Of what the cells' texts read back as, from which LIKWID works out its STAT rows. */
struct box_statistics {
	double sum, min, max;
	size_t count;
};

/* All zero is a valid box to start. It keeps its memory from one table to the next. */
struct box {
	struct buffer text; /* of all cells, row by row */
	struct box_cell *cells;
	size_t *widths;
	size_t cell_count;
	size_t cell_capacity;
	size_t column_count;
	size_t width_capacity;
	size_t text_end; /* of the last cell */
	size_t row_count; /* of complete rows, the heading included */
	size_t column; /* of the next cell */
	unsigned states; /* a bit for each enum state among its fields and figures */
};

/* Cells are then added row by row. The first row is the heading, which has no numbers. */
void box_start(struct box *box, size_t column_count);
void box_free(struct box *box);

/* Adds a centred cell. What was added to `box->text` since the last cell stands before `text`. */
void box_add_text(struct box *box, const char *text);

/* These make a cell of what was added to `box->text` since the last: centred, or to the right. */
void box_end_text(struct box *box);
void box_end_number(struct box *box);

/* These add a number, aligned to the right, or "-" where there is none. */
void box_add_count(struct box *box, struct value value);
void box_add_real(struct box *box, struct real value);
void box_add_field(struct box *box, const struct field *field, struct value value);

/* These add `count` cells to one row, of values that lie `stride` apart. `stats` starts as zero. */
void box_add_reals(struct box *box, const struct real *values, size_t stride, size_t count,
		   struct box_statistics *stats);
void box_add_fields(struct box *box, const struct field *field, const struct value *values,
		    size_t stride, size_t count, struct box_statistics *stats);

/* Adds the headings "Core N", or "Node" for WHOLE_NODE, to one row. */
void box_add_cpus(struct box *box, const int *cpus, size_t count);

/* Adds the table and an empty line to `out`. */
void box_draw(const struct box *box, struct buffer *out);

/*
 * Cuts each table in `text` that is wider than `width` into several, one below the other. Each has
 * the columns that name the rows. A width of 0 changes nothing.
 */
void box_fit(struct buffer *text, int width);
