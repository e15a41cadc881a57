#include "report/import/perf_line.h"

#include <ctype.h>

#include "lib/base/clock.h"
#include "lib/model/schema.h"

#define NS_DECIMALS 9
#define COUNT_LINE_MAX_BYTES 4096

bool perf_line_take_count(struct span text, struct perf_line *parsed)
{
	parsed->is_counted = !span_is_any_case(text, "<not counted>") &&
			     !span_is_any_case(text, "<not supported>");
	return !parsed->is_counted || cell_number(text, &parsed->number);
}

static bool parse_end(struct span text, struct perf_line *parsed)
{
	long double seconds;

	if (!cell_number(text, &seconds))
		return false;
	parsed->end_ns = value_of_number(seconds, NS_DECIMALS).count;
	return parsed->end_ns;
}

static bool parse_cpu(struct span text, struct perf_line *parsed)
{
	long double number;

	if (!cell_number(text, &number) || number < 0)
		return false;
	parsed->cpu = number < UINT32_MAX ? (uint64_t)number : UINT32_MAX;
	return parsed->has_cpu = true;
}

static bool is_whole_number(struct span text)
{
	uint64_t number;

	return span_to_u64(text, &number);
}

static bool is_place(struct span text)
{
	return (take_prefix(&text, "S") || take_prefix(&text, "N")) &&
	       is_whole_number(span_take_until(&text, '-'));
}

/* As solver-4711. */
static bool is_thread(struct span word)
{
	const char *dash = memrchr(word.data, '-', word.length);

	return dash && dash > word.data &&
	       is_whole_number(span_after(word, (size_t)(dash - word.data) + 1));
}

static bool has_fraction(struct span text)
{
	return memchr(text.data, '.', text.length) || memchr(text.data, ',', text.length);
}

/* perf writes no exponents. A spreadsheet does, as in 8.25E+11, and drops the other digits. */
static bool is_rounded(struct span number)
{
	return memchr(number.data, '+', number.length);
}

static bool has_nine_decimals(struct span text)
{
	return is_whole_number(span_take_until(&text, '.')) && text.length == NS_DECIMALS;
}

bool perf_line_take_end(struct span word, struct perf_line *parsed)
{
	return has_nine_decimals(word) && parse_end(word, parsed);
}

/* Also if it has marks between its thousands. */
static bool is_numeric(struct span text)
{
	for (size_t i = 0; i < text.length; i++)
		if (!strchr(i ? "0123456789.,eE+- " : "0123456789", text.data[i]))
			return false;
	return text.length;
}

static bool parse_percent(struct span text, long double *percent)
{
	return cell_number(text, percent) && *percent >= 0 && *percent <= 100;
}

static bool is_name(struct span text)
{
	return text.length && text.length < NAME_MAX_BYTES &&
	       isalnum((unsigned char)text.data[0]) && !cell_number(text, &(long double){ 0 });
}

/* Tells a count, which a unit follows, from an interval's time, which it does not. */
static bool is_unit(struct span text)
{
	struct span rest = text;

	return !text.length || (isalpha((unsigned char)text.data[0]) &&
				!take_prefix(&rest, "CPU") && !is_place(text));
}

bool perf_is_usual_unit(struct span word)
{
	return is_one_of(word, (const char *[]){ "msec", "ns", "Joules", "MiB", "Bytes", NULL });
}

static bool starts_count(struct span cell)
{
	return cell.length && (isdigit((unsigned char)cell.data[0]) || cell.data[0] == '<');
}

/* A CPU, a socket or the like and its number of CPUs, or a thread. */
size_t perf_line_take_counter(const struct cells *cells, size_t at, struct perf_line *parsed)
{
	struct span word = cells_at(cells, at), third = cells_at(cells, at + 2);

	if (is_place(word)) {
		third = third.length ? third : cells_at(cells, at + 3);
		parsed->place = word;
		/* An event that is counted once a core lacks that number, so a name comes sooner.
		 */
		parsed->is_of_core = third.length && isalpha((unsigned char)third.data[0]);
		return at + 2 - parsed->is_of_core;
	}
	if (take_prefix(&word, "CPU") && parse_cpu(word, parsed))
		return at + 1;
	/* A thread's name may hold the separator. */
	for (size_t last = at; last + 2 < cells->count && last < at + 4; last++) {
		struct span next = cells->items[last + 1];

		if (is_thread(cells->items[last]) && !is_numeric(cells->items[last]) &&
		    (!next.length || starts_count(next))) {
			parsed->place = cells_join(cells, at, last);
			parsed->is_of_thread = true;
			return last + 1;
		}
		if (starts_count(cells->items[last]))
			break;
	}
	return at;
}

/* Converts times to nanoseconds. False for a clock whose unit is none of perf's. */
static bool convert_unit(struct perf_line *parsed, bool is_fractional)
{
	static const char *const clocks[] = { "cpu-clock", "task-clock",  "duration_time",
					      "user_time", "system_time", NULL };
	struct span event = parsed->event;
	bool is_time = is_one_of(span_take_until(&event, ':'), clocks);

	/* Where perf names no unit, old versions give milliseconds and new ones whole nanoseconds.
	 */
	if (span_is_any_case(parsed->unit, "msec") ||
	    (is_time && !parsed->unit.length && is_fractional))
		parsed->number *= NS_PER_MS;
	else if (!span_is_any_case(parsed->unit, "ns"))
		return !is_time || !parsed->unit.length;
	parsed->unit.length = 0;
	return true;
}

/* With -A, perf 6.12 adds the PMU, as in "cycles [cpu]". Only a socket's units need it. */
static void drop_usual_pmu(struct span *event)
{
	const char *open = memrchr(event->data, '[', event->length);
	struct span pmu;

	if (!open || open == event->data || open[-1] != ' ')
		return;
	pmu = span_after(*event, (size_t)(open - event->data));
	if (is_one_of(pmu,
		      (const char *[]){ "[software]", "[tracepoint]", "[tool]", "[cpu]", NULL }) ||
	    span_starts(pmu, "[armv"))
		event->length -= pmu.length + 1;
}

bool perf_line_settle(struct perf_line *parsed, bool is_fractional)
{
	drop_usual_pmu(&parsed->event);
	return is_name(parsed->event) && convert_unit(parsed, is_fractional);
}

/* The event may hold separators, so it reaches up to the running time and its percentage. */
static bool parse_from_event(struct cells *cells, size_t first, struct perf_line *parsed)
{
	for (size_t time = first + 1; time + 1 < cells->count; time++) {
		struct span before = cells->items[time - 1];
		size_t last = time - 1;

		if (!is_numeric(cells->items[time]))
			continue;
		parsed->is_rounded |= is_rounded(cells->items[time]);
		if ((has_fraction(cells->items[time]) && !parsed->is_rounded) ||
		    !cell_number(cells->items[time], &parsed->running_ns) ||
		    !parse_percent(cells->items[time + 1], &parsed->running_percent))
			return false;
		parsed->is_mean = last > first && before.length &&
				  before.data[before.length - 1] == '%';
		last -= parsed->is_mean;
		/* An empty cell for a cgroup, unless the separator is the slash that ends a name.
		 */
		if (last > first && !cells->items[last].length &&
		    cells->items[last].data[-1] != '/')
			last--;
		parsed->event = cells_name(cells, first, last, false);
		drop_usual_pmu(&parsed->event);
		return is_name(parsed->event);
	}
	return false;
}

static enum perf_line_kind parse_cells(struct cells *cells, struct perf_line *parsed)
{
	struct span cell = cells_at(cells, 0), count;
	size_t at = 0;
	bool is_marked;

	*parsed = (struct perf_line){ 0 };
	if (span_is(cell, "summary") || cells->count < 3)
		return PERF_OTHER;
	if (has_nine_decimals(cell) || (has_fraction(cell) && !is_unit(cells_at(cells, 1))))
		at += parse_end(cell, parsed);
	at = perf_line_take_counter(cells, at, parsed);
	/* A program's own table may start with a number too, but not with so many digits. */
	is_marked = cells->count >= at + 4 &&
		    (parsed->has_cpu || has_nine_decimals(cells->items[0]));
	/* Other output may cut a line in two. Its CPU must not drop out of the sum unnoticed. */
	is_marked |= parsed->has_cpu && has_nine_decimals(cells->items[0]);
	count = cells_at(cells, at++);
	if (!count.length)
		return PERF_OTHER;
	/* With -x, in a language that has a decimal comma. */
	if (is_whole_number(count) && is_whole_number(cells_at(cells, at))) {
		count = cells_join(cells, at - 1, at);
		at++;
	}
	parsed->is_rounded = is_rounded(count);
	parsed->unit = cells_at(cells, at++);
	if (perf_line_take_count(count, parsed) && is_unit(parsed->unit) &&
	    parse_from_event(cells, at, parsed))
		return convert_unit(parsed, has_fraction(count)) ? PERF_COUNT : PERF_DAMAGED;
	for (size_t i = at; i < cells->count; i++)
		is_marked |= span_is(cells->items[i], "100.00");
	if (is_marked)
		return PERF_DAMAGED;
	return perf_line_take_count(count, parsed) && is_unit(parsed->unit) &&
			       is_name(cells_at(cells, at)) ?
		       PERF_UNREAD :
		       PERF_OTHER;
}

static enum perf_line_kind parse_with(struct perf_parser *parser, struct span line,
				      struct span separator, struct perf_line *parsed)
{
	cells_split(&parser->cells, line, separator);
	return parse_cells(&parser->cells, parsed);
}

/* What follows the first cell. The separator is a prefix of it. */
static struct span after_first_cell(struct span line)
{
	size_t length = 0;

	if (span_starts(line, "<") || span_starts(line, "\"")) {
		char end = line.data[0] == '<' ? '>' : '"';

		line = span_after(line, 1);
		span_take_until(&line, end);
		return line;
	}
	while (length < line.length &&
	       (isalnum((unsigned char)line.data[length]) || line.data[length] == '.' ||
		(line.data[length] == '-' && line.data[0] == 'S') ||
		(length && line.data[length] == '+' && toupper(line.data[length - 1]) == 'E')))
		length++;
	return span_after(line, length);
}

static enum perf_line_kind find_separator(struct perf_parser *parser, struct span line,
					  struct span rest, struct perf_line *parsed)
{
	enum perf_line_kind kind = PERF_OTHER;

	for (size_t length = 1; length <= PERF_SEPARATOR_MAX_BYTES && length <= rest.length;
	     length++) {
		struct span separator = { rest.data, length };
		enum perf_line_kind found = parse_with(parser, line, separator, parsed);

		if (found == PERF_COUNT) {
			span_copy(separator, parser->separator, sizeof(parser->separator));
			return found;
		}
		/* Blanks also separate the words of a program's output. */
		if (found == PERF_DAMAGED && rest.data[0] != ' ')
			kind = found;
	}
	return kind;
}

/* A thread's name may hold anything, but its id ends it. */
static struct span after_thread(struct span line)
{
	uint64_t id;

	while (line.length) {
		span_take_until(&line, '-');
		if (span_take_u64(&line, &id) && line.length && strchr(",;|\t", line.data[0]))
			break;
	}
	return line;
}

static enum perf_line_kind parse_separated(struct perf_parser *parser, struct span line,
					   struct perf_line *parsed)
{
	enum perf_line_kind kind = PERF_OTHER;
	struct span rest = after_first_cell(line), fraction = rest;

	if (parser->separator[0])
		kind = parse_with(parser, line, span_of(parser->separator), parsed);
	if (kind != PERF_OTHER && !(kind == PERF_UNREAD && parser->separator[0] == ' '))
		return kind;
	/* The first cell may have a decimal comma. */
	if (take_prefix(&fraction, ",") && !span_starts(after_first_cell(fraction), ",") &&
	    find_separator(parser, line, after_first_cell(fraction), parsed) == PERF_COUNT)
		return PERF_COUNT;
	kind = find_separator(parser, line, rest, parsed);
	if (kind == PERF_OTHER &&
	    find_separator(parser, line, after_thread(line), parsed) == PERF_COUNT)
		return PERF_COUNT;
	return kind == PERF_DAMAGED && parser->separator[0] ? PERF_OTHER : kind;
}

/*
 * Finds a key's value. This is no job for a JSON library: perf writes nan, decimal commas and
 * commas before the closing brace, and escapes nothing.
 */
static struct span member(struct span line, const char *quoted_key)
{
	const char *key = memmem(line.data, line.length, quoted_key, strlen(quoted_key));
	struct span rest, word;

	if (!key)
		return span_of("");
	rest = span_trim(span_after(line, (size_t)(key - line.data) + strlen(quoted_key)));
	take_prefix(&rest, ":");
	rest = span_trim(rest);
	if (take_prefix(&rest, "\""))
		return span_take_until(&rest, '"');
	word = (struct span){ rest.data, 0 };
	while (word.length < rest.length && !strchr(" \"}", rest.data[word.length]))
		word.length++;
	word.length -= word.length && word.data[word.length - 1] == ',';
	return word;
}

static enum perf_line_kind parse_object(struct span line, struct perf_line *parsed)
{
	static const char *const places[] = { "\"core\"",  "\"die\"",	  "\"socket\"", "\"node\"",
					      "\"cache\"", "\"cluster\"", "\"thread\"", NULL };
	struct span count = member(line, "\"counter-value\"");
	struct span end = member(line, "\"interval\""), cpu = member(line, "\"cpu\"");

	*parsed = (struct perf_line){ .unit = member(line, "\"unit\""),
				      .event = member(line, "\"event\""),
				      .cgroup = member(line, "\"cgroup\""),
				      .is_mean = member(line, "\"variance\"").length };
	if (!count.length)
		return PERF_OTHER;
	for (size_t i = 0; places[i] && !parsed->place.length; i++)
		parsed->place = member(line, places[i]);
	parsed->is_of_thread = member(line, "\"thread\"").length;
	parsed->is_of_core = member(line, "\"core\"").length &&
			     !member(line, "\"aggregate-number\"").length;
	if (perf_line_take_count(count, parsed) && perf_line_settle(parsed, false) &&
	    (!end.length || parse_end(end, parsed)) && (!cpu.length || parse_cpu(cpu, parsed)) &&
	    cell_number(member(line, "\"event-runtime\""), &parsed->running_ns) &&
	    cell_number(member(line, "\"pcnt-running\""), &parsed->running_percent))
		return PERF_COUNT;
	return PERF_DAMAGED;
}

enum perf_line_kind perf_line_parse(struct perf_parser *parser, struct span line,
				    struct perf_line *parsed)
{
	line = span_trim(line);
	if (line.length > COUNT_LINE_MAX_BYTES)
		return PERF_OTHER;
	return span_starts(line, "{") ? parse_object(line, parsed) :
					parse_separated(parser, line, parsed);
}
