#include "lib/log/box.h"

#include <math.h>
#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/base/number.h"

#define FOUR_PLACES_MAX_WIDTH 11
/* A cell up to this long is drawn with moves of this fixed size, which need no call. */
#define MOVE_BYTES 16

struct box_cell {
	uint32_t end; /* of its text */
	bool to_the_right;
};

void box_start(struct box *box, size_t column_count)
{
	buffer_clear(&box->text);
	box->widths =
		array_reserve(box->widths, &box->width_capacity, column_count, sizeof(size_t));
	memset(box->widths, 0, column_count * sizeof(size_t));
	box->column_count = column_count;
	box->cell_count = 0;
	box->column = 0;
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
	char *text;
	size_t start; /* of the next cell's text */
	struct box_cell *cell;
	size_t *width;
};

/* Makes room for `count` cells of NUMBER_MAX bytes, and for a move past the last. */
static inline struct cursor cursor_open(struct box *box, size_t count)
{
	buffer_reserve(&box->text, count * NUMBER_MAX + MOVE_BYTES);
	if (box->cell_count + count > box->cell_capacity)
		box->cells = array_reserve(box->cells, &box->cell_capacity, box->cell_count + count,
					   sizeof(*box->cells));
	return (struct cursor){ box->text.data,
				box->cell_count ? box->cells[box->cell_count - 1].end : 0,
				box->cells + box->cell_count, box->widths + box->column };
}

static inline void cursor_end_cell(struct cursor *at, size_t length, bool to_the_right)
{
	at->start += length;
	*at->cell++ = (struct box_cell){ (uint32_t)at->start, to_the_right };
	if (length > *at->width)
		*at->width = length;
	at->width++;
}

static inline void cursor_close(struct box *box, struct cursor at)
{
	box->text.length = at.start;
	box->cell_count = (size_t)(at.cell - box->cells);
	box->column = (size_t)(at.width - box->widths);
	if (box->column == box->column_count)
		box->column = 0;
}

static void finish_cell(struct box *box, bool to_the_right)
{
	struct cursor at = cursor_open(box, 1);

	cursor_end_cell(&at, box->text.length - at.start, to_the_right);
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
		char *text = at.text + at.start;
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

	if (number == 0) {
		*printed = number;
		return format_u64(out, 0);
	}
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
	at->text[at->start] = '-';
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
		double printed;

		if (!state_has_number(values[i].state)) {
			add_none(&at);
			continue;
		}
		cursor_end_cell(&at,
				format_like_likwid(at.text + at.start, values[i].number, &printed),
				true);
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
		cursor_end_cell(&at, format_u64(at.text + at.start, value.count), true);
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

static void draw_rule(const struct box *box, char *line, size_t line_bytes)
{
	memset(line, '-', line_bytes);
	for (size_t column = 0; column < box->column_count; column++) {
		*line = '+';
		line += box->widths[column] + 3;
	}
	line[0] = '+';
	line[1] = '\n';
}

/* May write 2 * MOVE_BYTES past the line's end. */
static void draw_row(const struct box *box, size_t first_cell, char *line, size_t line_bytes)
{
	const struct box_cell *cell = box->cells + first_cell, *end = cell + box->column_count;
	size_t start = first_cell ? cell[-1].end : 0;
	const size_t *width = box->widths;
	const char *text = box->text.data;

	memset(line, ' ', line_bytes);
	for (; cell < end; cell++, width++) {
		size_t length = cell->end - start, room = *width, blanks = room - length;
		char *place = line + 2 + (cell->to_the_right ? blanks : (blanks + 1) / 2);

		*line = '|';
		if (__builtin_expect(length <= MOVE_BYTES, 1)) {
			memcpy(place, text + start, MOVE_BYTES);
			memset(place + length, ' ', MOVE_BYTES);
		} else {
			memcpy(place, text + start, length);
		}
		start += length;
		line += room + 3;
	}
	line[0] = '|';
	line[1] = '\n';
}

void box_draw(const struct box *box, struct buffer *out)
{
	size_t line_bytes = 2, rows = box->cell_count / box->column_count;
	char *rule, *line;

	for (size_t column = 0; column < box->column_count; column++)
		line_bytes += box->widths[column] + 3;
	rule = buffer_reserve(out, (rows + 3) * line_bytes + (size_t)2 * MOVE_BYTES);
	draw_rule(box, rule, line_bytes);
	line = rule + line_bytes;
	for (size_t row = 0; row < rows; row++) {
		draw_row(box, row * box->column_count, line, line_bytes);
		line += line_bytes;
		if (row == 0 || row == rows - 1)
			line = mempcpy(line, rule, line_bytes);
	}
	*line++ = '\n';
	out->length += (size_t)(line - rule);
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
