#include "lib/log/box.h"

#include <math.h>
#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/base/number.h"

#define FOUR_PLACES_MAX_WIDTH 11

/* Most counts of most CPUs are 0. Those get no cell: each row is drawn over a row of zeros. */
struct box_cell {
	uint32_t length; /* of its text, which follows that of the cell before */
	uint32_t row;
	uint32_t column;
	bool to_the_right;
};

void box_start(struct box *box, size_t column_count)
{
	buffer_clear(&box->text);
	box->widths =
		array_reserve(box->widths, &box->width_capacity, column_count, sizeof(size_t));
	memset(box->widths, 0, column_count * sizeof(size_t));
	box->column_count = column_count;
	box->cell_count = box->text_end = box->row_count = box->column = 0;
	box->states = 0;
}

void box_free(struct box *box)
{
	buffer_free(&box->text);
	free(box->cells);
	free(box->widths);
	*box = (struct box){ 0 };
}

/* Adds cells to one row. As a local it stays in registers, whatever a store of text may alias. */
struct cursor {
	char *text; /* of the next cell */
	struct box_cell *cell;
	size_t *widths;
	size_t row, column;
};

/* Makes room for `count` cells of NUMBER_MAX bytes. */
static inline struct cursor cursor_open(struct box *box, size_t count)
{
	buffer_reserve(&box->text, count * NUMBER_MAX);
	if (box->cell_count + count > box->cell_capacity)
		box->cells = array_reserve(box->cells, &box->cell_capacity, box->cell_count + count,
					   sizeof(*box->cells));
	return (struct cursor){ box->text.data + box->text_end, box->cells + box->cell_count,
				box->widths, box->row_count, box->column };
}

static inline void cursor_end_cell(struct cursor *at, size_t length, bool to_the_right)
{
	at->text += length;
	*at->cell++ = (struct box_cell){ (uint32_t)length, (uint32_t)at->row, (uint32_t)at->column,
					 to_the_right };
	if (length > at->widths[at->column])
		at->widths[at->column] = length;
	at->column++;
}

static inline void cursor_close(struct box *box, struct cursor at)
{
	box->text.length = box->text_end = (size_t)(at.text - box->text.data);
	box->cell_count = (size_t)(at.cell - box->cells);
	box->column = at.column == box->column_count ? 0 : at.column;
	box->row_count += !box->column;
}

static void finish_cell(struct box *box, bool to_the_right)
{
	struct cursor at = cursor_open(box, 1);

	cursor_end_cell(&at, box->text.length - box->text_end, to_the_right);
	cursor_close(box, at);
}

void box_add_text(struct box *box, const char *text)
{
	buffer_add_printable(&box->text, text);
	finish_cell(box, false);
}

void box_end_text(struct box *box)
{
	finish_cell(box, false);
}

void box_end_number(struct box *box)
{
	finish_cell(box, true);
}

void box_add_cpus(struct box *box, const int *cpus, size_t count)
{
	static const char node[] = "Node", core[] = "Core ";
	struct cursor at = cursor_open(box, count);

	for (size_t i = 0; i < count; i++) {
		char *text = at.text;
		size_t length = cpus[i] == WHOLE_NODE ? strlen(node) : strlen(core);

		if (cpus[i] == WHOLE_NODE) {
			memcpy(text, node, sizeof(node));
		} else {
			memcpy(text, core, sizeof(core));
			length += format_u64(text + length, (uint64_t)cpus[i]);
		}
		cursor_end_cell(&at, length, false);
	}
	cursor_close(box, at);
}

static inline size_t format_like_likwid(char *out, double number, double *printed)
{
	double magnitude = fabs(number);
	size_t length = number < 0;

	if (magnitude < 0x1p63 && magnitude == (double)(int64_t)magnitude) {
		*printed = number;
		out[0] = '-';
		return length + format_u64(out + length, (uint64_t)(int64_t)magnitude);
	}
	if (magnitude < 1e7) {
		length = format_four_places(out, number, printed);
		if (length <= FOUR_PLACES_MAX_WIDTH && *printed != 0)
			return length;
	}
	return format_exponent(out, number, printed);
}

static inline void add_none(struct cursor *at)
{
	*at->text = '-';
	cursor_end_cell(at, 1, false);
}

static inline struct box_statistics statistics_resume(const struct box_statistics *stats)
{
	return stats->count ? *stats : (struct box_statistics){ .min = INFINITY, .max = -INFINITY };
}

static inline void gather(struct box_statistics *stats, double number)
{
	stats->min = stats->min < number ? stats->min : number;
	stats->max = stats->max > number ? stats->max : number;
	stats->sum += number;
	stats->count++;
}

void box_add_reals(struct box *box, const struct real *values, size_t stride, size_t count,
		   struct box_statistics *stats)
{
	struct box_statistics gathered = statistics_resume(stats);
	struct cursor at = cursor_open(box, count);

	for (size_t i = 0; i < count * stride; i += stride) {
		double printed = values[i].number;

		if (!state_has_number(values[i].state)) {
			add_none(&at);
			continue;
		}
		if (printed != 0)
			cursor_end_cell(&at, format_like_likwid(at.text, printed, &printed), true);
		else
			at.column++;
		gather(&gathered, printed);
	}
	cursor_close(box, at);
	*stats = gathered;
}

/* Returns a bit for each state among them. */
static unsigned add_counts(struct box *box, const struct value *values, size_t stride, size_t count,
			   struct box_statistics *stats)
{
	struct box_statistics gathered = statistics_resume(stats);
	struct cursor at = cursor_open(box, count);
	unsigned states = 0;

	for (size_t i = 0; i < count * stride; i += stride) {
		struct value value = values[i];

		states |= 1U << value.state;
		if (!state_has_number(value.state)) {
			add_none(&at);
			continue;
		}
		if (value.count)
			cursor_end_cell(&at, format_u64(at.text, value.count), true);
		else
			at.column++;
		gather(&gathered, (double)value.count);
	}
	cursor_close(box, at);
	*stats = gathered;
	return states;
}

void box_add_fields(struct box *box, const struct field *field, const struct value *values,
		    size_t stride, size_t count, struct box_statistics *stats)
{
	if (!field->decimals) {
		box->states |= add_counts(box, values, stride, count, stats);
		return;
	}
	for (size_t i = 0; i < count * stride; i += stride) {
		struct real real = { field_number(field, values[i]), values[i].state };

		box->states |= 1U << real.state;
		box_add_reals(box, &real, 1, 1, stats);
	}
}

void box_add_count(struct box *box, struct value value)
{
	add_counts(box, &value, 1, 1, &(struct box_statistics){ 0 });
}

void box_add_real(struct box *box, struct real value)
{
	box_add_reals(box, &value, 1, 1, &(struct box_statistics){ 0 });
}

void box_add_field(struct box *box, const struct field *field, struct value value)
{
	box_add_fields(box, field, &value, 1, 1, &(struct box_statistics){ 0 });
}

/* For the few bytes of a number, a call of memcpy would cost more than the copy. */
static inline void copy_text(char *to, const char *from, size_t length)
{
	if (length >= 8 && length <= 16) {
		memcpy(to, from, 8);
		memcpy(to + length - 8, from + length - 8, 8);
	} else if (length >= 4 && length < 8) {
		memcpy(to, from, 4);
		memcpy(to + length - 4, from + length - 4, 4);
	} else {
		memcpy(to, from, length);
	}
}

/* Draws the rules, and rows of zeros. `edges` has the place of each column's right edge. */
static void draw_frame(char *rule, const size_t *edges, size_t columns, size_t lines)
{
	size_t line_bytes = edges[columns - 1] + 2;
	char *zeros = rule + line_bytes;

	memset(rule, '-', line_bytes);
	memset(zeros, ' ', line_bytes);
	for (size_t column = 0; column < columns; column++) {
		size_t edge = edges[column];

		rule[edge] = '+';
		memcpy(zeros + edge - 2, (char[]){ '0', ' ', '|', ' ' }, 4);
	}
	rule[0] = '+';
	zeros[0] = '|';
	rule[line_bytes - 1] = zeros[line_bytes - 1] = '\n';
	for (size_t line = 2; line < lines; line++)
		memcpy(rule + line * line_bytes, line == 2 || line == lines - 1 ? rule : zeros,
		       line_bytes);
}

void box_draw(const struct box *box, struct buffer *out)
{
	size_t lines = box->row_count + (box->row_count > 1 ? 3 : 2), line_bytes = 0;
	AUTO_FREE size_t *edges = xreallocarray(NULL, box->column_count, sizeof(*edges));
	const struct box_cell *cell = box->cells, *end = cell + box->cell_count;
	const size_t *widths = box->widths;
	const char *text = box->text.data;
	char *table;

	for (size_t column = 0; column < box->column_count; column++)
		edges[column] = line_bytes += widths[column] + 3;
	line_bytes += 2;
	table = buffer_reserve(out, lines * line_bytes);
	draw_frame(table, edges, box->column_count, lines);
	for (; cell < end; cell++) {
		size_t length = cell->length, line = cell->row + (cell->row ? 2 : 1);
		char *right = table + line * line_bytes + edges[cell->column] - 1;

		right[-1] = ' ';
		if (!cell->to_the_right)
			right -= (widths[cell->column] - length) / 2;
		copy_text(right - length, text, length);
		text += length;
	}
	out->length += lines * line_bytes;
	buffer_add_char(out, '\n');
}

/* The place of the edge after the one at `edge`, in a table's rule; `edge` if that is the last. */
static size_t next_edge(struct span rule, size_t edge)
{
	const char *found = memchr(rule.data + edge + 1, '+', rule.length - edge - 1);

	return found ? (size_t)(found - rule.data) : edge;
}

/* `table` is whole lines, each as long as its first, `rule`. */
static void fold(struct span table, struct span rule, size_t width, struct buffer *out)
{
	size_t names_end = next_edge(rule, 0), second_end = next_edge(rule, names_end);
	struct span second = { table.data + rule.length + 1 + names_end, second_end - names_end };

	if (second.length && span_is(span_trim(span_after(second, 1)), "Counter"))
		names_end = second_end;
	for (size_t start = names_end, end;; start = end) {
		end = next_edge(rule, start);
		while (end + 1 < rule.length && names_end + next_edge(rule, end) - start < width)
			end = next_edge(rule, end);
		for (size_t line = 0; line < table.length; line += rule.length + 1) {
			buffer_add_span(out, (struct span){ table.data + line, names_end });
			buffer_add_span(out, (struct span){ table.data + line + start,
							    end - start + 1 });
			buffer_add_char(out, '\n');
		}
		if (end + 1 == rule.length)
			return;
		buffer_add_char(out, '\n');
	}
}

/* The table that starts `text` with a rule of this length; empty if there is none. */
static struct span table_at(struct span text, size_t length)
{
	size_t end = 0;

	if (!span_starts(text, "+--") || text.data[length - 1] != '+')
		return span_of("");
	while (end + length < text.length && text.data[end + length] == '\n' &&
	       (text.data[end] == '+' || text.data[end] == '|'))
		end += length + 1;
	return (struct span){ text.data, end > length + 1 ? end : 0 };
}

void box_fit(struct buffer *text, int width)
{
	struct span rest = buffer_span(text);
	struct buffer fitted = { 0 };

	if (width <= 0)
		return;
	while (rest.length) {
		struct span after = rest, line = span_take_until(&after, '\n');
		struct span table = table_at(rest, line.length);

		if (table.length)
			fold(table, line, (size_t)width, &fitted);
		else
			buffer_add_span(&fitted,
					(struct span){ rest.data, rest.length - after.length });
		rest = table.length ? span_after(rest, table.length) : after;
	}
	buffer_free(text);
	*text = fitted;
}
