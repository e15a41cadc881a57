#include "report/import/perf_table.h"

#include <ctype.h>

#include "lib/base/clock.h"

#define DIGITS_MAX 40
#define GROUP_DIGITS 3

/* They show a table that was pasted without its title. */
static const char *const usual_events[] = { "task-clock",	"cpu-clock",
					    "cycles",		"cpu-cycles",
					    "instructions",	"branches",
					    "context-switches", "cache-misses",
					    "cache-references", "branch-misses",
					    "page-faults",	"duration_time",
					    "cpu-migrations",	NULL };

static size_t count_digits(struct span text)
{
	size_t count = 0;

	while (count < text.length && isdigit((unsigned char)text.data[count]))
		count++;
	return count;
}

static bool follows_one_blank(const struct cells *cells, size_t at)
{
	return at && at < cells->count &&
	       cells->items[at].data == cells->items[at - 1].data + cells->items[at - 1].length + 1;
}

/*
 * A count with any locale's marks: 5,000,000 or 1.234,56 or 5 000 000. perf prints two or six
 * decimals, so three digits after a mark are always a group.
 */
static bool take_count(const struct cells *cells, size_t *at, struct perf_line *parsed,
		       bool *has_fraction)
{
	size_t last = *at, length = 0;
	char digits[DIGITS_MAX];
	struct span text;

	if (!count_digits(cells_at(cells, last)))
		return span_starts(cells_at(cells, last), "<") &&
		       perf_line_take_count(cells->items[(*at)++], parsed);
	while (last + 2 < cells->count && count_digits(cells->items[last + 1]) == GROUP_DIGITS &&
	       follows_one_blank(cells, last + 1))
		last++;
	for (text = cells_join(cells, *at, last); text.length;) {
		size_t count = count_digits(text);

		if (!count || length + count + 1 >= DIGITS_MAX)
			return false;
		if (length && count == text.length && count != GROUP_DIGITS) {
			digits[length++] = '.';
			*has_fraction = true;
		} else if (length && count != GROUP_DIGITS && count != 2) {
			return false;
		}
		memcpy(digits + length, text.data, count);
		length += count;
		text = span_after(text, count);
		if (text.length && !take_prefix(&text, "\xe2\x80\x99")) {
			if (!strchr(",.' ", text.data[0]) || text.length == 1)
				return false;
			text = span_after(text, 1);
		}
	}
	*at = last + 1;
	return perf_line_take_count((struct span){ digits, length }, parsed);
}

/* The share of the time in which it counted ends the line, as (49.98%), or once [49.98%]. */
static void find_running_share(const struct cells *cells, struct perf_line *parsed)
{
	struct span last = cells->items[cells->count - 1];

	parsed->running_percent = 100;
	if (span_is(cells_at(cells, cells->count - 2), "(") ||
	    span_is(cells_at(cells, cells->count - 2), "[") || take_prefix(&last, "(") ||
	    take_prefix(&last, "["))
		if (last.length > 2 && last.data[last.length - 2] == '%')
			cell_number(span_take_until(&last, '%'), &parsed->running_percent);
}

static bool starts_remark(struct span word)
{
	return !word.length || word.data[0] == '#' || word.data[0] == '(' ||
	       (word.data[0] == '[' && !isalpha((unsigned char)word.data[word.length > 1]));
}

static bool parse_event(struct cells *cells, size_t at, bool keeps_blanks, struct perf_line *parsed)
{
	size_t last;

	if (!starts_remark(cells_at(cells, at + 1)) &&
	    (perf_is_usual_unit(cells->items[at]) ||
	     (keeps_blanks && follows_one_blank(cells, at))))
		parsed->unit = cells->items[at++];
	if (starts_remark(cells_at(cells, at)))
		return false;
	last = at +
	       (span_starts(cells_at(cells, at + 1), "[") && !starts_remark(cells->items[at + 1]));
	parsed->event = cells_join(cells, at, last);
	if (!starts_remark(cells_at(cells, last + 1)))
		parsed->cgroup = cells->items[++last];
	find_running_share(cells, parsed);
	return starts_remark(cells_at(cells, last + 1));
}

/* "1.0001 [+- 0.0002] seconds time elapsed", "0.9 seconds user" and "0.1 seconds sys". */
static enum perf_line_kind parse_seconds(const struct cells *cells, struct perf_line *parsed)
{
	size_t at = span_is(cells_at(cells, 1), "+-") ? 3 : 1;
	struct span what = cells_at(cells, at + 1);
	struct shown_number seconds;

	if (!span_is(cells_at(cells, at), "seconds") ||
	    !cell_shown_number(cells->items[0], &seconds))
		return PERF_OTHER;
	parsed->number = (long double)seconds.value * NS_PER_S;
	parsed->is_counted = true;
	parsed->running_percent = 100;
	if (span_is(what, "time") && span_is(cells_at(cells, at + 2), "elapsed"))
		return PERF_ELAPSED;
	if (cells->count != 3 || (!span_is(what, "user") && !span_is(what, "sys")))
		return PERF_OTHER;
	parsed->event = span_of(span_is(what, "user") ? "user_time" : "system_time");
	return PERF_USAGE;
}

static enum perf_line_kind parse_count_line(struct perf_parser *parser, struct span line,
					    struct perf_line *parsed)
{
	struct cells *cells = &parser->cells;
	size_t at = perf_line_take_end(cells->items[0], parsed), first;
	bool has_fraction = false, is_marked;
	struct span event;

	if (starts_remark(cells_at(cells, at)))
		return PERF_OTHER;
	first = at = perf_line_take_counter(cells, at, parsed);
	is_marked = parsed->end_ns || parser->is_in_table;
	if (take_count(cells, &at, parsed, &has_fraction) &&
	    parse_event(cells, at, memmem(line.data, line.length, "   ", 3), parsed) &&
	    perf_line_settle(parsed, has_fraction)) {
		event = parsed->event;
		if (!is_marked && !is_one_of(span_take_until(&event, ':'), usual_events))
			return PERF_OTHER;
		parser->is_in_table = !parsed->end_ns;
		parsed->is_of_table = true;
		return PERF_COUNT;
	}
	/* A metric may have a line to itself. */
	if (starts_remark(cells_at(cells, first + 1)) && cells->count > first + 1)
		return PERF_OTHER;
	if (parsed->end_ns ? parser->had_intervals : parser->is_in_table)
		return count_digits(cells_at(cells, first)) ? PERF_UNREAD : PERF_OTHER;
	return PERF_OTHER;
}

enum perf_line_kind perf_table_parse(struct perf_parser *parser, struct span line,
				     struct perf_line *parsed)
{
	enum perf_line_kind kind;

	*parsed = (struct perf_line){ .unit = span_of("") };
	if (span_starts(line, "Performance counter stats for")) {
		parsed->is_mean = memmem(line.data, line.length, " runs):", strlen(" runs):"));
		parser->is_in_table = true;
		return PERF_TITLE;
	}
	cells_split_by(&parser->cells, line, ' ');
	if (parser->cells.count < 2)
		return PERF_OTHER;
	kind = parse_seconds(&parser->cells, parsed);
	if (kind == PERF_ELAPSED)
		parser->is_in_table = false;
	if (kind != PERF_OTHER)
		return kind;
	*parsed = (struct perf_line){ .unit = span_of("") };
	kind = parse_count_line(parser, line, parsed);
	parser->had_intervals |= kind == PERF_COUNT && parsed->end_ns;
	return kind;
}
