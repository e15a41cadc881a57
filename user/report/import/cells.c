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
/* With these two limits, every number fits a double. */
#define EXPONENT_MAX 250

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

static bool split_words(struct cells *cells, struct span line)
{
	const char *at = line.data, *end = at + line.length;

	for (cells->count = 0; cells->count < CELLS_MAX;) {
		const char *start;

		while (at < end && is_blank(*at))
			at++;
		if (at == end)
			return true;
		start = at;
		if (*at == '<')
			at += quoted_length((struct span){ at, (size_t)(end - at) });
		while (at < end && !is_blank(*at))
			at++;
		if (cells->count == cells->capacity)
			cells->items = array_reserve(cells->items, &cells->capacity,
						     cells->count + 1, sizeof(struct span));
		cells->items[cells->count++] = (struct span){ start, (size_t)(at - start) };
	}
	return false;
}

bool cells_split_by(struct cells *cells, struct span line, char separator)
{
	if (!separator || separator == ' ')
		return split_words(cells, line);
	return cells_split(cells, line, (struct span){ &separator, 1 });
}

struct span cells_read(struct cells *cells, struct span line)
{
	line = line_as_typed(line, &cells->line);
	cells_split_by(cells, line, cells->separator);
	return line;
}

bool cells_split_heading(struct cells *cells, struct span line, const char *key)
{
	struct span rest = line;
	char separator = (char)(take_key(&rest, key) ?: take_key(&rest, key + 1));

	if (!separator)
		return false;
	cells->separator = (char)(separator == ' ' ? 0 : separator);
	cells_split_by(cells, line, separator);
	return true;
}

bool head_has_sign(struct span head, bool (*is_sign)(struct cells *, struct span line, void *state),
		   void *state)
{
	struct cells cells = { 0 };
	bool found = false;
	struct span line;

	if (!memchr(head.data, '\n', head.length) && memchr(head.data, '\r', head.length))
		return false; /* until its line ends are mended */
	while (!found && span_take_line(&head, &line))
		found = is_sign(&cells, line_as_typed(line, &cells.line), state);
	cells_free(&cells);
	return found;
}

void cells_free(struct cells *cells)
{
	free(cells->items);
	buffer_free(&cells->line);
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

char take_key(struct span *line, const char *key)
{
	struct span rest = *line;

	take_prefix(&rest, "\"");
	if (key[0] == '#' && !take_prefix(&rest, "#"))
		return 0;
	rest = span_trim(rest);
	if (!take_prefix(&rest, key + (key[0] == '#')))
		return 0;
	take_prefix(&rest, "\"");
	if (span_starts(span_trim(rest), ",") || span_starts(span_trim(rest), ";"))
		rest = span_trim(rest);
	if (!rest.length || !holds(span_of(" \t,;|:"), rest.data[0]))
		return 0;
	*line = span_trim(span_after(rest, 1));
	return rest.data[0];
}

bool is_one_of(struct span word, const char *const *words)
{
	while (*words && !span_is(word, *words))
		words++;
	return *words;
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

struct decimal {
	long double digits; /* with its sign, as a whole number */
	int last_place; /* the power of ten of its last digit */
	char group_mark; /* its point or comma, if three digits follow it as in 6,000; else 0 */
};

static long double times_power_of_ten(long double number, int exponent)
{
	unsigned size = (unsigned)abs(exponent);
	long double power = size <= DECIMALS_MAX ? power_of_ten(size) : powl(10, size);

	return exponent < 0 ? number / power : number * power;
}

/* strtold is slower, and tells neither the last digit's place nor a decimal comma. */
static bool take_decimal(struct span *text, struct decimal *decimal)
{
	bool is_negative = span_starts(*text, "-");
	const char *start = text->data + is_negative, *end = text->data + text->length, *at = start,
		   *mark = NULL;
	uint64_t digits = 0, exponent;
	int dropped = 0;

	for (; at < end; at++) {
		unsigned digit = (unsigned)(*at - '0');

		if (digit <= 9 && !dropped && digits <= (UINT64_MAX - digit) / 10)
			digits = digits * 10 + digit;
		else if (digit <= 9)
			dropped++;
		else if ((*at == '.' || *at == ',') && !mark && at > start)
			mark = at;
		else
			break;
	}
	if (at == start || text->length > NUMBER_TEXT_MAX_BYTES)
		return false;
	*decimal = (struct decimal){ .last_place = mark ? (int)(mark + 1 - at) : 0 };
	*text = (struct span){ at, (size_t)(end - at) };
	if (at < end && take_prefix(text, "e")) {
		int sign = take_prefix(text, "-") ? -1 : (take_prefix(text, "+"), 1);

		if (span_starts(*text, " ") || !span_take_u64(text, &exponent) ||
		    exponent > EXPONENT_MAX)
			return false;
		decimal->last_place += sign * (int)exponent;
	} else if (mark && decimal->last_place == -3 && mark - start <= 3 && *start != '0') {
		decimal->group_mark = *mark;
	}
	decimal->digits = is_negative ? -(long double)digits : digits;
	decimal->last_place += dropped;
	return true;
}

bool cell_number(struct span cell, long double *number)
{
	struct decimal decimal;

	/* 1,234 may be a thousand times what it seems. */
	if (!take_decimal(&cell, &decimal) || cell.length || decimal.group_mark == ',')
		return false;
	*number = times_power_of_ten(decimal.digits, decimal.last_place);
	return true;
}

bool cell_shown_number(struct span cell, struct shown_number *number)
{
	static const char units[] = "BKMGTP";
	struct decimal decimal;
	const char *unit;
	double divisor;

	if (!take_decimal(&cell, &decimal))
		return false;
	unit = cell.length == 1 && cell.data[0] ?
		       strchr(units, toupper((unsigned char)cell.data[0])) :
		       NULL;
	divisor = (double)times_power_of_ten(1, -decimal.last_place);
	if (unit)
		divisor = ldexp(divisor, -10 * (int)(unit - units));
	*number = (struct shown_number){ (double)decimal.digits / divisor, 0.5 / divisor,
					 decimal.group_mark, unit };
	return !cell.length || unit || span_is(cell, "%");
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
