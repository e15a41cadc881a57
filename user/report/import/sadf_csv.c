/* sadf -d: tables whose lines start with the host, the interval's length and its end. */
#include <stdlib.h>

#include "lib/base/alloc.h"
#include "report/import/rate_table.h"
#include "report/import/wall_time.h"

enum { HOST, INTERVAL, TIMESTAMP, FIRST_COLUMN };

struct sadf_reader {
	struct rate_table table;
	struct zone zone;
	struct buffer stamp; /* of the line before, which most lines repeat */
	uint64_t end_ms;
	bool had_heading;
};

static bool is_heading(struct cells *cells, struct span line, void *unused)
{
	return cells_split_heading(cells, line, "#hostname") &&
	       span_is_any_case(cells_at(cells, INTERVAL), "interval") &&
	       span_is_any_case(cells_at(cells, TIMESTAMP), "timestamp");
}

static bool recognises(struct span head)
{
	return head_has_sign(head, is_heading, NULL);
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
	free(reader);
}

static void take_gap(void *state)
{
	((struct sadf_reader *)state)->table.width = 0;
}

static void take_heading(struct sadf_reader *reader, struct span line)
{
	rate_table_start(&reader->table, FIRST_COLUMN);
	reader->had_heading = true;
	reader->end_ms = 0;
	buffer_clear(&reader->stamp);
	if (memmem(line.data, line.length, "[...]", strlen("[...]")))
		input_refuse_for(reader->table.rates.input, "run sadf without -h",
				 "its heading does not name all its columns");
}

static void take_row(struct sadf_reader *reader, const struct shown_number *interval_s)
{
	struct rate_table *table = &reader->table;
	struct span stamp = table->cells.items[TIMESTAMP];
	uint64_t length_ms = interval_s->value < 1e9 ? (uint64_t)(interval_s->value * 1000) : 0;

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
	rates_set_host(&table->rates, table->cells.items[HOST]);
	rate_table_add_row(table, FIRST_COLUMN,
			   (struct period){ reader->end_ms - length_ms, reader->end_ms });
}

/* An editor may have changed the separator of the rows and not that of the headings. */
static bool split_row(struct rate_table *table, struct span line, struct shown_number *interval_s)
{
	for (const char *separator = ";\t,|"; *separator; separator++) {
		cells_split_by(&table->cells, line, *separator);
		if (table->cells.count > TIMESTAMP &&
		    cell_shown_number(table->cells.items[INTERVAL], interval_s))
			return true;
	}
	return false;
}

static void take_line(void *state, struct span line)
{
	struct sadf_reader *reader = state;
	struct rate_table *table = &reader->table;
	struct shown_number interval_s;

	line = line_as_typed(line, &table->cells.line);
	if (is_heading(&table->cells, line, NULL)) {
		take_heading(reader, line);
	} else if (reader->had_heading && split_row(table, line, &interval_s)) {
		/* Restarts and comments have -1. */
		if (interval_s.value >= 0)
			take_row(reader, &interval_s);
	} else if (table->width) {
		cells_split_by(&table->cells, line, table->cells.separator);
		if (table->cells.count > FIRST_COLUMN)
			input_skip_line(table->rates.input,
					"it does not start with a host and an interval");
	}
}

static void finish(void *state)
{
	rates_finish(&((struct sadf_reader *)state)->table.rates,
		     "ask for them with 'sadf -d FILE -- -u ALL -P ALL -n DEV -d -p -r'");
}

const struct input_kind sadf_csv_input = {
	.name = "sadf -d",
	.recognises = recognises,
	.open = open_sadf,
	.take_line = take_line,
	.take_gap = take_gap,
	.finish = finish,
	.close = close_sadf,
};
