#include "lib/log/box.h"

#include <math.h>
#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/base/number.h"

#define FOUR_PLACES_MAX_WIDTH 11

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

static struct span cell_text(const struct box *box, size_t cell)
{
	uint32_t start = cell ? box->cells[cell - 1].end : 0;

	return (struct span){ box->text.data + start, box->cells[cell].end - start };
}

static void finish_cell(struct box *box, bool to_the_right)
{
	size_t cell = box->cell_count++, width;

	if (cell == box->cell_capacity)
		box->cells = array_reserve(box->cells, &box->cell_capacity, cell + 1,
					   sizeof(*box->cells));
	box->cells[cell] = (struct box_cell){ (uint32_t)box->text.length, to_the_right };
	width = cell_text(box, cell).length;
	if (width > box->widths[box->column])
		box->widths[box->column] = width;
	if (++box->column == box->column_count)
		box->column = 0;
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

struct printed box_add_count(struct box *box, struct value value)
{
	bool is_number = state_has_number(value.state);

	if (is_number)
		buffer_add_u64(&box->text, value.count);
	else
		buffer_add_char(&box->text, '-');
	finish_cell(box, is_number);
	return (struct printed){ (double)value.count, is_number };
}

static size_t format_like_likwid(char *out, double number, double *printed)
{
	double magnitude = fabs(number);
	size_t length = number < 0;

	if (magnitude < 0x1p63 && magnitude == (double)(uint64_t)magnitude) {
		*printed = number;
		out[0] = '-';
		return length + format_u64(out + length, (uint64_t)magnitude);
	}
	if (magnitude < 1e7) {
		length = format_four_places(out, number, printed);
		if (length <= FOUR_PLACES_MAX_WIDTH && *printed != 0)
			return length;
	}
	return format_exponent(out, number, printed);
}

struct printed box_add_real(struct box *box, struct real value)
{
	struct printed printed = { .is_number = true };

	if (!state_has_number(value.state))
		return box_add_count(box, value_none(value.state));
	box->text.length += format_like_likwid(buffer_reserve(&box->text, NUMBER_MAX), value.number,
					       &printed.number);
	finish_cell(box, true);
	return printed;
}

struct printed box_add_field(struct box *box, const struct field *field, struct value value)
{
	box->states |= 1U << value.state;
	if (!field->decimals)
		return box_add_count(box, value);
	return box_add_real(box, (struct real){ field_number(field, value), value.state });
}

/* Fills a line with `fill`, and puts `joint` at the columns' edges. */
static char *draw_line(const struct box *box, size_t line_bytes, char fill, char joint,
		       struct buffer *out)
{
	char *line = buffer_reserve(out, line_bytes), *at = line;

	memset(line, fill, line_bytes);
	for (size_t column = 0; column < box->column_count; column++) {
		*at = joint;
		at += box->widths[column] + 3;
	}
	at[0] = joint;
	at[1] = '\n';
	out->length += line_bytes;
	return line;
}

static void draw_row(const struct box *box, size_t first_cell, size_t line_bytes,
		     struct buffer *out)
{
	char *at = draw_line(box, line_bytes, ' ', '|', out) + 2;

	for (size_t column = 0; column < box->column_count; column++) {
		struct span text = cell_text(box, first_cell + column);
		size_t blanks = box->widths[column] - text.length;

		if (!box->cells[first_cell + column].to_the_right)
			blanks = (blanks + 1) / 2;
		memcpy(at + blanks, text.data, text.length);
		at += box->widths[column] + 3;
	}
}

void box_draw(const struct box *box, struct buffer *out)
{
	size_t line_bytes = 2;

	for (size_t column = 0; column < box->column_count; column++)
		line_bytes += box->widths[column] + 3;
	for (size_t cell = 0; cell < box->cell_count; cell += box->column_count) {
		if (cell <= box->column_count)
			draw_line(box, line_bytes, '-', '+', out);
		draw_row(box, cell, line_bytes, out);
	}
	draw_line(box, line_bytes, '-', '+', out);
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
