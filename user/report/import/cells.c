#include "report/import/cells.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/base/number.h"

#define NO_BREAK_SPACE "\xc2\xa0"
#define NARROW_NO_BREAK_SPACE "\xe2\x80\xaf"
#define COLOUR_START "\033["
#define NUMBER_TEXT_MAX_BYTES 48

/* The length of a start in which separators do not count: a quoted text, or perf's <not counted>.
 */
static size_t quoted_length(struct span rest)
{
	bool is_quoted = span_starts(rest, "\"");
	const char *end = NULL;

	if (is_quoted || span_starts(rest, "<not "))
		end = memchr(rest.data + 1, is_quoted ? '"' : '>',
			     rest.length - 1 < 1024 ? rest.length - 1 : 1024);
	return end ? (size_t)(end - rest.data) : 0;
}

static struct span without_quotes(struct span cell)
{
	if (cell.length < 2 || cell.data[0] != '"' || cell.data[cell.length - 1] != '"')
		return cell;
	return span_trim((struct span){ cell.data + 1, cell.length - 2 });
}

bool cells_split(struct cells *cells, struct span line, struct span separator)
{
	cells->count = 0;
	for (size_t index = 0; index < CELLS_MAX; index++) {
		struct span open = span_after(line, quoted_length(line));
		const char *end = memmem(open.data, open.length, separator.data, separator.length);
		struct span cell = { line.data, end ? (size_t)(end - line.data) : line.length };

		cells->items =
			array_reserve(cells->items, &cells->capacity, index + 1, sizeof(cell));
		cells->items[index] = without_quotes(span_trim(cell));
		if (cells->items[index].length)
			cells->count = index + 1;
		if (!end)
			return true;
		line = span_after(line, cell.length + separator.length);
	}
	return false;
}

static bool is_blank(char letter)
{
	return letter == ' ' || letter == '\t';
}

bool cells_split_words(struct cells *cells, struct span line)
{
	const char *at = line.data, *end = at + line.length;

	for (cells->count = 0; cells->count < CELLS_MAX;) {
		const char *start;

		while (at < end && is_blank(*at))
			at++;
		if (at == end)
			return true;
		for (start = at; at < end && !is_blank(*at);)
			at++;
		if (cells->count == cells->capacity)
			cells->items = array_reserve(cells->items, &cells->capacity,
						     cells->count + 1, sizeof(struct span));
		cells->items[cells->count++] = (struct span){ start, (size_t)(at - start) };
	}
	return false;
}

void cells_free(struct cells *cells)
{
	free(cells->items);
	buffer_free(&cells->name);
	*cells = (struct cells){ 0 };
}

struct span cells_at(const struct cells *cells, size_t index)
{
	return index < cells->count ? cells->items[index] : span_of("");
}

struct span cells_join(const struct cells *cells, size_t first, size_t last)
{
	struct span start = cells->items[first], end = cells->items[last];

	return (struct span){ start.data, (size_t)(end.data - start.data) + end.length };
}

static bool holds(struct span text, char wanted)
{
	return memchr(text.data, wanted, text.length);
}

struct span cells_name(struct cells *cells, size_t first, size_t last, bool has_blanks)
{
	buffer_clear(&cells->name);
	for (size_t i = first; i < last; i++) {
		struct span gap = span_after(cells_join(cells, i, i + 1), cells->items[i].length);

		gap.length -= cells->items[i + 1].length;
		buffer_add_span(&cells->name, cells->items[i]);
		if (holds(gap, ',') || holds(gap, ';') || holds(gap, '\t'))
			gap = span_of(has_blanks && holds(gap, ' ') ? ", " : ",");
		buffer_add_span(&cells->name, gap);
	}
	buffer_add_span(&cells->name, cells->items[last]);
	return buffer_span(&cells->name);
}

bool take_prefix(struct span *text, const char *prefix)
{
	size_t length = strlen(prefix);

	if (text->length < length || !span_is_any_case((struct span){ text->data, length }, prefix))
		return false;
	*text = span_after(*text, length);
	return true;
}

/* Only what sar and perf write on a terminal: ESC [ 1;32 m. */
static bool take_colour(struct span *line)
{
	struct span rest = *line;

	if (!take_prefix(&rest, COLOUR_START))
		return false;
	while (rest.length && (isdigit((unsigned char)rest.data[0]) || rest.data[0] == ';'))
		rest = span_after(rest, 1);
	if (!span_starts(rest, "m"))
		return false;
	*line = span_after(rest, 1);
	return true;
}

struct span line_as_typed(struct span line, struct buffer *room)
{
	if (!holds(line, NO_BREAK_SPACE[0]) && !holds(line, NARROW_NO_BREAK_SPACE[0]) &&
	    !holds(line, COLOUR_START[0]))
		return span_trim(line);
	buffer_clear(room);
	while (line.length) {
		if (take_prefix(&line, NO_BREAK_SPACE) ||
		    take_prefix(&line, NARROW_NO_BREAK_SPACE)) {
			buffer_add_char(room, ' ');
		} else if (!take_colour(&line)) {
			buffer_add_char(room, line.data[0]);
			line = span_after(line, 1);
		}
	}
	return span_trim(buffer_span(room));
}

bool cell_number(struct span cell, long double *number)
{
	char text[NUMBER_TEXT_MAX_BYTES], *end, *comma;

	if (!span_copy(cell, text, sizeof(text)) || !isdigit((unsigned char)text[text[0] == '-']) ||
	    strpbrk(text, "xX"))
		return false;
	comma = strchr(text, ',');
	if (comma) {
		/* 1,234 may be a thousand times what it seems. */
		if (strlen(comma + 1) == 3 && comma - text <= 3 && text[0] != '0')
			return false;
		*comma = '.';
	}
	*number = strtold(text, &end);
	return end == text + cell.length && isfinite((double)*number);
}

bool cell_shown_number(struct span cell, struct shown_number *number)
{
	static const char units[] = "BKMGTP";
	bool is_negative = span_starts(cell, "-");
	const char *at = cell.data + is_negative, *end = cell.data + cell.length, *start = at,
		   *unit;
	double digits = 0, divisor = 1;
	bool may_be_grouped;

	if (cell.length > NUMBER_TEXT_MAX_BYTES)
		return false;
	for (; at < end && *at >= '0' && *at <= '9'; at++)
		digits = digits * 10 + (*at - '0');
	if (at == start)
		return false;
	if (at < end && (*at == '.' || *at == ','))
		for (at++; at < end && *at >= '0' && *at <= '9'; at++) {
			digits = digits * 10 + (*at - '0');
			divisor *= 10;
		}
	may_be_grouped = divisor == 1000 && *start != '0' && at - start <= (long)strlen("999,000");
	if (at < end && (*at == 'e' || *at == 'E')) {
		struct span rest = { at + 1, (size_t)(end - at) - 1 };
		double sign = take_prefix(&rest, "-") ? 1 : (take_prefix(&rest, "+"), -1);
		uint64_t exponent;

		if (!span_to_u64(rest, &exponent) || exponent > DECIMALS_MAX)
			return false;
		divisor *= pow(10, sign * (double)exponent);
		may_be_grouped = false;
		at = end;
	}
	unit = at + 1 == end && *at ? strchr(units, toupper((unsigned char)*at)) : NULL;
	if (unit)
		divisor = ldexp(divisor, -10 * (int)(unit - units));
	*number = (struct shown_number){ (is_negative ? -digits : digits) / divisor, 0.5 / divisor,
					 may_be_grouped, unit };
	return at == end || unit || (at + 1 == end && *at == '%');
}

size_t count_whole_numbers(struct span text)
{
	size_t count = 0;
	uint64_t number;

	while (span_take_u64(&text, &number))
		count++;
	return span_trim(text).length ? 0 : count;
}

struct value value_of_number(long double number, unsigned decimals)
{
	long double count = roundl(number * (long double)power_of_ten(decimals));

	if (count < 0)
		return value_none(STATE_RESET);
	return count <= UINT64_MAX ? value_ok((uint64_t)count) : value_none(STATE_SATURATED);
}

struct value value_of_count(long double number, unsigned decimals)
{
	return number < 0x1p63L ? value_of_number(number, decimals) : value_none(STATE_RESET);
}
