/* What sar prints: a banner with the host and date, then tables whose lines start with a time. */
#include <ctype.h>
#include <stdlib.h>

#include "lib/base/alloc.h"
#include "report/import/rate_table.h"
#include "report/import/wall_time.h"
#include "report/read/origin.h"

/* For lines that were pasted without the banner. */
#define ANY_DATE ((struct date){ 2000, 1, 1, false })
#define DAYS_MAX 100000

/* Each table goes through the file's times anew, or takes turns with the others. */
struct table_clock {
	unsigned days; /* since the banner's */
	uint64_t heading_of_day_ms;
	bool follows_heading;
	struct period period; /* of its last row; all zero before the first */
};

struct sar_reader {
	struct rate_table table;
	struct date date;
	struct zone zone;
	struct index clocks; /* by the table's first column and its width */
	struct table_clock *clock;
	bool has_twelve_hours;
	bool has_topology; /* the heading is that of mpstat -T */
	const char *cure; /* if the file gives nothing */
};

/* How many cells the line's time takes; 0 if it has none. */
static size_t find_time(const struct cells *cells, uint64_t *of_day_ms)
{
	struct span rest = cells_at(cells, 0);

	if (!time_of_day_take(&rest, of_day_ms) ||
	    (rest.length && !time_of_day_apply_half(rest, of_day_ms)))
		return 0;
	return 1 + time_of_day_apply_half(cells_at(cells, 1), of_day_ms);
}

static bool is_average(const struct cells *cells)
{
	return span_is_any_case(cells_at(cells, 0), "Average:");
}

/* "Linux 6.1.0 (node07)  01/04/27  _x86_64_  (64 CPU)" */
static bool is_banner(const struct cells *cells)
{
	struct span host = cells_at(cells, 2);

	return span_is_any_case(cells_at(cells, 0), "Linux") && span_starts(host, "(") &&
	       host.data[host.length - 1] == ')' && cells->count >= 4 && cells->count <= 9;
}

static bool has_number(const struct cells *cells, size_t first)
{
	struct shown_number number;

	for (size_t i = first; i < cells->count; i++)
		if (cell_shown_number(cells->items[i], &number))
			return true;
	return false;
}

static bool is_sign(struct cells *cells, struct span line, void *rates)
{
	uint64_t of_day_ms;
	size_t first;

	cells_split_by(cells, line, ' ');
	first = find_time(cells, &of_day_ms) ?: is_average(cells);
	for (size_t i = first; first && i < cells->count; i++)
		if (rates_find_column(rates, span_of(""), cells->items[i]) != RATES_NO_COLUMN)
			return !has_number(cells, first) && rate_table_is_of_host(cells, first);
	return false;
}

static bool recognises(struct span head)
{
	return rate_table_recognises(head, is_sign);
}

static void *open_sar(struct input *input)
{
	struct sar_reader *reader = xcalloc(1, sizeof(*reader));

	reader->table.rates = (struct rates){ .input = input, .tool = "sar", .lacks_date = true };
	reader->date = ANY_DATE;
	reader->cure = "keep the lines that start with a time";
	origin_find_host(&reader->table.rates.run, input->path);
	return reader;
}

static void close_sar(void *state)
{
	struct sar_reader *reader = state;

	rate_table_free(&reader->table);
	index_free(&reader->clocks, free);
	free(reader);
}

static void take_gap(void *state)
{
	struct sar_reader *reader = state;

	reader->table.width = 0;
	reader->clock = NULL;
}

static void take_banner(struct sar_reader *reader)
{
	const struct cells *cells = &reader->table.cells;
	struct rates *rates = &reader->table.rates;
	struct span count = cells_at(cells, cells->count - 2);
	struct date date;
	bool has_date = date_parse(cells->items[3], &date);

	/* The outputs of several calls for one day belong to the same intervals. */
	if (!has_date || rates->lacks_date || date.day != reader->date.day ||
	    date.month != reader->date.month)
		rates_give(rates);
	rates_set_host(rates,
		       (struct span){ cells->items[2].data + 1, cells->items[2].length - 2 });
	rates_set_cpu_count(rates, take_prefix(&count, "(") ? count : span_of(""));
	if (!has_date)
		input_notice(
			rates->input, rates->input->lines.number,
			"the date is in no known form, so the intervals have no times; run sar "
			"with S_TIME_FORMAT=ISO");
	rates->lacks_date = !has_date;
	reader->date = has_date ? date : ANY_DATE;
	index_free(&reader->clocks, free);
	take_gap(reader);
}

/* Locales with decimal commas put the day first, and those with AM and PM the month. */
static void settle_date(struct sar_reader *reader, struct span row)
{
	struct date *date = &reader->date;
	struct input *input = reader->table.rates.input;

	if (memchr(row.data, ',', row.length)) {
		*date = (struct date){ date->year, date->day, date->month, false };
	} else if (!reader->has_twelve_hours) {
		input_notice_once(
			input,
			"the date is taken month first, as %u-%02u-%02u; to be sure, run sar "
			"with S_TIME_FORMAT=ISO",
			date->year, date->month, date->day);
	}
	date->is_ambiguous = false;
}

/* A time before the table's last is of the next day. */
static uint64_t advance(struct sar_reader *reader, uint64_t of_day_ms)
{
	struct table_clock *clock = reader->clock;
	uint64_t last_ms = clock->period.end_ms, ms;

	for (;; clock->days++) {
		struct date date = reader->date;

		date.day += clock->days;
		ms = wall_time_ms(&reader->zone, date, of_day_ms, last_ms);
		/* A small step back is the clock's being set. */
		if (ms + MS_PER_DAY / 24 > last_ms || clock->days >= DAYS_MAX)
			return ms;
	}
}

static void take_heading(struct sar_reader *reader, size_t first, uint64_t of_day_ms)
{
	struct rate_table *table = &reader->table;

	rate_table_start(table, first);
	reader->has_twelve_hours = first == 2;
	reader->has_topology = span_is(cells_at(&table->cells, first + 1), "CORE");
	reader->clock = NULL;
	if (!table->read_count)
		return;
	reader->clock = index_item(&reader->clocks,
				   KEY_OF((uint64_t)table->read->column, table->width),
				   sizeof(struct table_clock));
	reader->clock->heading_of_day_ms = of_day_ms;
	reader->clock->follows_heading = true;
}

/* An interval starts at the time of the lines before, or of the heading. */
static void take_row(struct sar_reader *reader, struct span line, size_t first, uint64_t of_day_ms)
{
	struct table_clock *clock = reader->clock;
	uint64_t end_ms;

	if (!clock) {
		rate_table_add_row(&reader->table, first, (struct period){ 0 });
		return;
	}
	if (reader->date.is_ambiguous)
		settle_date(reader, line);
	if (clock->follows_heading) {
		end_ms = advance(reader, clock->heading_of_day_ms);
		if (end_ms != clock->period.end_ms)
			clock->period = (struct period){ end_ms, end_ms };
		clock->follows_heading = false;
	}
	end_ms = advance(reader, of_day_ms);
	if (end_ms != clock->period.end_ms)
		clock->period = (struct period){ clock->period.end_ms, end_ms };
	if (clock->period.start_ms < end_ms) {
		rate_table_add_row(&reader->table, first, clock->period);
	} else if (clock->period.start_ms == end_ms) {
		input_notice_once(reader->table.rates.input,
				  "left out this line and any like it, whose time is that of its "
				  "heading, as for averages since boot");
		reader->cure = "give an interval and a count, as in 'sar 1 10'";
	} else {
		input_skip_line(reader->table.rates.input,
				"its time is not after that of the line before");
	}
}

/* Not one that starts with "Summary:", or "Average:" in another language: they repeat others. */
static bool is_row_without_time(const struct sar_reader *reader, struct span line)
{
	const struct cells *cells = &reader->table.cells;

	if (reader->clock && cells->count > 2 && isdigit((unsigned char)line.data[0]))
		return has_number(cells, cells->count - 1);
	return rate_table_looks_like_row(&reader->table) && !span_is(cells->items[1], ":") &&
	       cells->items->data[cells->items->length - 1] != ':';
}

/* Averages only repeat the rows above them, so they are read only where those were cut away. */
static void take_averages(struct sar_reader *reader)
{
	if (reader->clock && reader->clock->period.end_ms)
		return;
	rate_table_add_row(&reader->table, 1, RATES_AVERAGES);
	if (reader->clock)
		input_notice_once(
			reader->table.rates.input,
			"averages have no length, so their counts are for 100 s; to have the true "
			"ones, keep the lines that start with a time");
}

static void take_line(void *state, struct span line)
{
	struct sar_reader *reader = state;
	const struct cells *cells = &reader->table.cells;
	uint64_t of_day_ms = 0;
	size_t first;

	line = cells_read(&reader->table.cells, line);
	first = find_time(cells, &of_day_ms) ?: is_average(cells);
	if (!first) {
		if (is_banner(cells))
			take_banner(reader);
		else if (is_row_without_time(reader, line))
			input_skip_line(reader->table.rates.input, "it starts with no time");
	} else if (span_is_any_case(cells_at(cells, first), "LINUX")) {
		take_gap(reader); /* RESTART */
	} else if (span_is_any_case(cells_at(cells, first), "COM")) {
		return;
	} else if (!has_number(cells, first) && cells->count >= first + 2) {
		take_heading(reader, first, of_day_ms);
	} else if (reader->has_topology && span_is(cells_at(cells, first), "all")) {
		/* It lacks the cells for core, socket and node. The CPUs' own rows add up to it. */
		reader->cure = "run mpstat without -T";
	} else if (is_average(cells)) {
		take_averages(reader);
	} else {
		take_row(reader, line, first, of_day_ms);
	}
}

static void finish(void *state)
{
	struct sar_reader *reader = state;

	rates_finish(&reader->table.rates, reader->cure);
}

const struct input_kind sar_text_input = {
	.name = "sar",
	.recognises = recognises,
	.open = open_sar,
	.take_line = take_line,
	.take_gap = take_gap,
	.finish = finish,
	.close = close_sar,
};
