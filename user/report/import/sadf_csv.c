/*
 * sadf's lines start with the host, the interval's length and its end. With -d the row of a table
 * follows, with -dh those of all tables, and by default a name, a column and its number.
 */
#include <ctype.h>
#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/base/cpuset.h"
#include "report/import/rate_table.h"
#include "report/import/wall_time.h"

/* In a heading of -dh, it ends columns that are repeated for each CPU or device. */
#define LIST_END "[...]"

enum { HOST, INTERVAL, TIMESTAMP, FIRST_COLUMN };

/* The last cells of the default form, from the line's end. */
enum { NUMBER = 1, COLUMN, NAME };

struct sadf_reader {
	struct rate_table table;
	struct zone zone;
	struct buffer stamp; /* of the line before, which most lines repeat */
	uint64_t end_ms;
	struct cells heading; /* of -dh */
	size_t last_list_end; /* in that; 0 under other headings */
};

static bool is_heading(struct cells *cells, struct span line)
{
	return cells_split_heading(cells, line, "#hostname") &&
	       span_is_any_case(cells_at(cells, INTERVAL), "interval") &&
	       span_is_any_case(cells_at(cells, TIMESTAMP), "timestamp");
}

/* An editor may have changed the separator of the rows and not that of the headings. */
static bool split_row(struct cells *cells, struct span line, struct shown_number *interval_s)
{
	for (const char *separator = ";\t,| "; *separator; separator++) {
		cells_split_by(cells, line, *separator);
		if (cells->count > FIRST_COLUMN && cells->items[TIMESTAMP].length &&
		    isdigit((unsigned char)cells->items[TIMESTAMP].data[0]) &&
		    cell_shown_number(cells->items[INTERVAL], interval_s))
			return true;
	}
	return false;
}

static struct span from_end(const struct cells *cells, size_t place)
{
	return cells_at(cells, cells->count - place);
}

static bool ends_in_our_column(const struct cells *cells, struct rates *rates)
{
	return rates_find_column(rates, span_of(""), from_end(cells, COLUMN)) != RATES_NO_COLUMN;
}

static bool is_sign(struct cells *cells, struct span line, void *rates)
{
	struct shown_number interval_s;

	return is_heading(cells, line) ||
	       (split_row(cells, line, &interval_s) && ends_in_our_column(cells, rates));
}

static bool recognises(struct span head)
{
	return rate_table_recognises(head, is_sign);
}

static void *open_sadf(struct input *input)
{
	struct sadf_reader *reader = xcalloc(1, sizeof(*reader));

	reader->table.rates = (struct rates){ .input = input, .tool = "sar" };
	return reader;
}

static void close_sadf(void *state)
{
	struct sadf_reader *reader = state;

	rate_table_free(&reader->table);
	buffer_free(&reader->stamp);
	cells_free(&reader->heading);
	free(reader);
}

static void take_gap(void *state)
{
	struct sadf_reader *reader = state;

	reader->table.width = reader->last_list_end = 0;
}

static bool take_list_end(struct span *heading)
{
	size_t length = strlen(LIST_END);

	if (heading->length < length ||
	    !span_is(span_after(*heading, heading->length - length), LIST_END))
		return false;
	heading->length -= length;
	return true;
}

static void take_heading(struct sadf_reader *reader, struct span line)
{
	struct rate_table *table = &reader->table;
	size_t list_count = 0;

	take_gap(reader);
	reader->end_ms = 0;
	buffer_clear(&reader->stamp);
	for (size_t i = FIRST_COLUMN; i < table->cells.count; i++) {
		if (take_list_end(&table->cells.items[i])) {
			reader->last_list_end = i;
			list_count++;
		}
	}
	if (!list_count) {
		rate_table_start(table, FIRST_COLUMN);
	} else if (list_count <= 1U + span_is_any_case(table->cells.items[FIRST_COLUMN], "CPU")) {
		buffer_clear(&reader->heading.line);
		buffer_add_span(&reader->heading.line, line);
		cells_split_by(&reader->heading, buffer_span(&reader->heading.line),
			       table->cells.separator);
	} else {
		input_refuse_for(table->rates.input, "run sadf without -h",
				 "nothing marks where its lists of devices end");
	}
}

/* A CPU's number and a percentage, as no other table starts. */
static bool starts_cpu(const struct cells *row, size_t at)
{
	struct shown_number share;
	uint64_t cpu;

	return span_to_u64(cells_at(row, at), &cpu) && cpu < CPUS_MAX &&
	       cell_shown_number(cells_at(row, at + 1), &share) && share.rounding < 0.5;
}

/* Goes along a row of -dh and its heading. False unless they end together. */
static bool walk_lists(struct sadf_reader *reader, bool adds)
{
	const struct cells *row = &reader->table.cells, *headings = &reader->heading;
	size_t at = FIRST_COLUMN, next = FIRST_COLUMN, list_start = FIRST_COLUMN;
	struct span name = span_of("");

	while (at < row->count && next < headings->count) {
		struct span heading = headings->items[next++], cell = row->items[at++];
		bool ends_list = take_list_end(&heading);

		if (rate_table_is_name(heading)) {
			name = cell;
			list_start = next - 1;
		} else if (adds) {
			rate_table_add_cell(&reader->table, name, heading, cell);
		}
		if (!ends_list)
			continue;
		name = span_of("");
		/* The last list has all cells that the columns after it do not need. */
		if (next > reader->last_list_end ? row->count - at > headings->count - next :
						   starts_cpu(row, at))
			next = list_start;
	}
	return at == row->count && next == headings->count;
}

static void take_row(struct sadf_reader *reader, const struct shown_number *interval_s)
{
	struct rate_table *table = &reader->table;
	const struct cells *cells = &table->cells;
	struct shown_number unused;
	bool is_single = !table->width && !reader->last_list_end &&
			 cells->count >= FIRST_COLUMN + NAME &&
			 !cell_shown_number(from_end(cells, COLUMN), &unused);
	/* Where blanks have taken the place of tabs, the time is several cells. */
	struct span stamp =
		cells_join(cells, TIMESTAMP, is_single ? cells->count - NAME - 1 : TIMESTAMP);
	uint64_t length_ms = rates_interval_ms(interval_s->value);
	struct period period;

	if (!span_equals(stamp, buffer_span(&reader->stamp))) {
		reader->end_ms = wall_time_parse(&reader->zone, stamp, reader->end_ms);
		buffer_clear(&reader->stamp);
		buffer_add_span(&reader->stamp, stamp);
	}
	if (!length_ms || reader->end_ms <= length_ms) {
		input_skip_line(table->rates.input, "it needs an interval and a time such as "
						    "2027-01-04 14:26:41");
		return;
	}
	period = (struct period){ reader->end_ms - length_ms, reader->end_ms };
	rates_set_host(&table->rates, cells->items[HOST]);
	rates_select(&table->rates, period);
	if (is_single)
		rate_table_add_cell(table, from_end(cells, NAME), from_end(cells, COLUMN),
				    from_end(cells, NUMBER));
	else if (!reader->last_list_end)
		rate_table_add_row(table, FIRST_COLUMN, period);
	else if (walk_lists(reader, false))
		walk_lists(reader, true);
	else
		input_skip_line(table->rates.input,
				"it does not fit its heading; run sadf without -h");
}

static void take_line(void *state, struct span line)
{
	struct sadf_reader *reader = state;
	struct rate_table *table = &reader->table;
	struct shown_number interval_s;

	line = line_as_typed(line, &table->cells.line);
	if (is_heading(&table->cells, line)) {
		take_heading(reader, line);
	} else if (split_row(&table->cells, line, &interval_s)) {
		/* Restarts and comments have -1. */
		if (interval_s.value >= 0 || rate_table_looks_like_row(table))
			take_row(reader, &interval_s);
	} else {
		cells_split_by(&table->cells, line, table->cells.separator);
		if (table->cells.separator ? table->cells.count > FIRST_COLUMN :
					     ends_in_our_column(&table->cells, &table->rates))
			input_skip_line(table->rates.input,
					"it does not start with a host, an interval and a time");
	}
}

static void finish(void *state)
{
	rates_finish(&((struct sadf_reader *)state)->table.rates,
		     "ask for them with 'sadf -d FILE -- -u ALL -P ALL -n DEV -d -p -r'");
}

const struct input_kind sadf_csv_input = {
	.name = "sadf",
	.recognises = recognises,
	.open = open_sadf,
	.take_line = take_line,
	.take_gap = take_gap,
	.finish = finish,
	.close = close_sadf,
};
