/* collectl -P: a line for each interval, which starts with its end. Files have a banner above. */
#include <ctype.h>
#include <stdlib.h>

#include "lib/base/alloc.h"
#include "report/import/rate_table.h"
#include "report/import/wall_time.h"
#include "report/read/origin.h"

struct collectl_reader {
	struct rate_table table;
	struct zone zone;
	size_t time_cells; /* Date and Time, or UTC */
	uint64_t interval_ms; /* 0 if the file does not say */
	struct period period; /* of the line before */
};

static size_t split_heading(struct cells *cells, struct span line)
{
	char separator = cells->separator;
	size_t time_cells = cells_split_heading(cells, line, "#Date") ? 2 :
			    cells_split_heading(cells, line, "#UTC")  ? 1 :
									0;

	if (time_cells && span_starts(cells_at(cells, time_cells), "["))
		return time_cells;
	cells->separator = separator;
	return 0;
}

static bool is_sign(struct cells *cells, struct span line, void *unused)
{
	return span_starts(line, "# Collectl:") || split_heading(cells, line);
}

static bool recognises(struct span head)
{
	return head_has_sign(head, is_sign, NULL);
}

static void *open_collectl(struct input *input)
{
	struct collectl_reader *reader = xcalloc(1, sizeof(*reader));

	reader->table.rates = (struct rates){ .input = input, .tool = "collectl" };
	origin_find_host(&reader->table.rates.run, input->path);
	return reader;
}

static void close_collectl(void *state)
{
	rate_table_free(&((struct collectl_reader *)state)->table);
	free(state);
}

static void take_gap(void *state)
{
	struct collectl_reader *reader = state;

	rates_give(&reader->table.rates);
	reader->period = (struct period){ 0 };
}

static void set_interval(struct collectl_reader *reader, struct span text)
{
	struct shown_number seconds;

	take_gap(reader);
	/* Processes and slabs have further intervals, as in 10:60. */
	if (cell_shown_number(span_take_until(&text, ':'), &seconds))
		reader->interval_ms = rates_interval_ms(seconds.value);
}

static void set_zone(struct zone *zone, struct span text)
{
	bool is_west = span_starts(text, "-");
	uint64_t hhmm;

	if (!text.length || !span_to_u64(span_after(text, 1), &hhmm) || hhmm > 2400)
		return;
	zone->is_fixed = true;
	zone->offset_s = (int64_t)(hhmm / 100 * 3600 + hhmm % 100 * 60) * (is_west ? -1 : 1);
}

static void take_banner_line(struct collectl_reader *reader, struct span line)
{
	struct rates *rates = &reader->table.rates;
	struct span key = span_take_word(&line), value;
	bool has_subsystems = false;

	for (; (value = span_take_word(&line)).length; key = value) {
		has_subsystems |= span_is(key, "SubSys:");
		if (span_is(key, "Host:"))
			rates_set_host(rates, value);
		else if (span_is(key, "TZ:"))
			set_zone(&reader->zone, value);
		else if (span_is(key, "Interval:"))
			set_interval(reader, value);
		else if (span_is(key, "NumCPUs:"))
			rates_set_cpu_count(rates, value);
		else if (has_subsystems && span_is(key, "Options:") &&
			 !span_is(value, "Interval:") && memchr(value.data, 'n', value.length))
			input_refuse_for(rates->input, "run collectl without -on",
					 "its numbers are no rates");
	}
}

/* A line's interval starts where that of the line before ends, unless collectl stood still. */
static void start_interval(struct collectl_reader *reader, uint64_t end_ms, bool has_milliseconds)
{
	uint64_t last_ms = reader->period.end_ms, length_ms = reader->interval_ms;
	bool follows = last_ms && last_ms < end_ms &&
		       (!length_ms || end_ms - last_ms <= 2 * length_ms + 1000);
	struct input *input = reader->table.rates.input;

	rates_give(&reader->table.rates);
	reader->table.rates.has_milliseconds = has_milliseconds;
	reader->period = (struct period){ follows ? last_ms : end_ms - length_ms, end_ms };
	if (!follows && !length_ms)
		input_notice_once(
			input,
			"left out this first line, as nothing says how long its interval was");
}

static void take_row(struct collectl_reader *reader)
{
	struct rate_table *table = &reader->table;
	struct span stamp = table->cells.count > reader->time_cells ?
				    cells_join(&table->cells, 0, reader->time_cells - 1) :
				    span_of("");
	uint64_t end_ms =
		wall_time_parse(&reader->zone, stamp, reader->period.end_ms / 1000 * 1000);
	bool has_milliseconds;

	if (end_ms <= reader->interval_ms) {
		input_skip_line(table->rates.input,
				"it starts with no time such as 20270104 14:26:41; run collectl "
				"without -od and '--sep :'");
		return;
	}
	has_milliseconds = stamp.length > 4 && stamp.data[stamp.length - 4] == '.';
	/* Without -om, the lines of one second all have its time. */
	if (!has_milliseconds && reader->interval_ms < 1000 &&
	    reader->period.end_ms + reader->interval_ms - end_ms < 1000)
		end_ms = reader->period.end_ms + reader->interval_ms;
	if (end_ms != reader->period.end_ms)
		start_interval(reader, end_ms, has_milliseconds);
	rate_table_add_row(table, reader->time_cells, reader->period);
}

static void take_line(void *state, struct span line)
{
	struct collectl_reader *reader = state;
	struct span first, rest;
	size_t time_cells;

	rest = line = cells_read(&reader->table.cells, line);
	first = cells_at(&reader->table.cells, 0);
	if (reader->time_cells && first.length && isdigit((unsigned char)first.data[0])) {
		take_row(reader);
	} else if ((time_cells = split_heading(&reader->table.cells, line))) {
		reader->time_cells = time_cells;
		rate_table_start(&reader->table, time_cells);
	} else if (span_starts(line, ">>> ")) {
		input_refuse_for(reader->table.rates.input,
				 "convert it with 'collectl -p FILE -P -sCDNm'",
				 "it is a raw file of collectl");
	} else if (take_prefix(&rest, "waiting for ")) {
		set_interval(reader, span_take_word(&rest));
	} else if (span_starts(first, "#")) {
		take_banner_line(reader, line);
	} else if (rate_table_looks_like_row(&reader->table)) {
		input_skip_line(reader->table.rates.input,
				"it has no time, or no heading above it");
	}
}

static void finish(void *state)
{
	rates_finish(&((struct collectl_reader *)state)->table.rates,
		     "ask for them with 'collectl -P -sCDNm'");
}

const struct input_kind collectl_input = {
	.name = "collectl -P",
	.recognises = recognises,
	.open = open_collectl,
	.take_line = take_line,
	.take_gap = take_gap,
	.finish = finish,
	.close = close_collectl,
};
