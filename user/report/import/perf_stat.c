/* perf stat: tells its runs and intervals apart, and works out their times. */
#include <stdlib.h>
#include <time.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/cpuset.h"
#include "report/import/perf_counts.h"
#include "report/import/perf_name.h"
#include "report/import/perf_table.h"
#include "report/read/origin.h"

struct perf_reader {
	struct input *input;
	struct perf_parser parser;
	struct run run;
	struct record record;
	const struct schema *last_schema;
	bool told_of_guess;
	/* Of the run. */
	bool has_heading, has_title;
	bool is_guessed_run; /* only its first event says that it is another */
	uint64_t started_ms; /* 0 if unknown */
	uint64_t previous_end_ns;
	size_t previous_count; /* of the last whole interval */
	/* Of the interval. */
	struct perf_counts counts;
	struct perf_counts of_cores; /* they have a row for the node, where the others have CPUs */
	uint64_t end_ns, duration_ns, first_line_number;
	bool has_cpus, has_threads, is_mean, is_damaged;
	bool has_ended; /* its table has */
};

static enum perf_line_kind parse(struct perf_parser *parser, struct span line,
				 struct perf_line *parsed)
{
	struct perf_line separated;
	/* With blanks for its separator, -x looks much like a table. */
	enum perf_line_kind kind = parser->is_in_table ? PERF_OTHER :
							 perf_line_parse(parser, line, parsed);
	enum perf_line_kind in_table;

	if (kind == PERF_COUNT)
		return kind;
	in_table = perf_table_parse(parser, line, parsed);
	if (parser->is_in_table && (in_table == PERF_OTHER || in_table == PERF_UNREAD) &&
	    perf_line_parse(parser, line, &separated) == PERF_COUNT) {
		parser->is_in_table = false;
		*parsed = separated;
		return PERF_COUNT;
	}
	return in_table == PERF_OTHER ? kind : in_table;
}

/* Rows of other tables can have the shape of a count, but hardly its numbers. */
static bool is_plausible(const struct perf_line *line)
{
	if (line->is_of_table)
		return !line->end_ns || !line->cgroup.length || line->unit.length ||
		       !line->is_counted;
	return !line->is_counted || line->running_ns > NS_PER_MS ||
	       (line->running_percent == 100 && !line->unit.length);
}

static bool is_sign(struct cells *unused, struct span line, void *parser)
{
	struct perf_line parsed;

	return parse(parser, line, &parsed) == PERF_COUNT && is_plausible(&parsed);
}

static bool recognises(struct span head)
{
	struct perf_parser parser = { 0 };
	bool found = head_has_sign(head, is_sign, &parser);

	cells_free(&parser.cells);
	return found;
}

static void *open_perf(struct input *input)
{
	struct perf_reader *reader = xcalloc(1, sizeof(*reader));

	reader->input = input;
	origin_find_host(&reader->run, input->path);
	return reader;
}

static void close_perf(void *state)
{
	struct perf_reader *reader = state;

	perf_counts_free(&reader->counts);
	perf_counts_free(&reader->of_cores);
	cells_free(&reader->parser.cells);
	record_free(&reader->record);
	free(reader);
}

/* Without -I the length is stated only indirectly, or not at all. */
static void set_times(struct perf_reader *reader, struct block *block)
{
	struct record *rec = &reader->record;
	struct value sums[SCHEMA_FIELDS_MAX];
	uint64_t counted_ns = reader->duration_ns ? reader->duration_ns :
						    block_sum_rows(block, sums);
	bool may_lack_start = !reader->has_heading && !reader->previous_end_ns;

	rec->elapsed_ns = reader->end_ns - reader->previous_end_ns;
	/* The first interval of a file's tail did not begin at 0. */
	if (!reader->end_ns ||
	    (may_lack_start && counted_ns && counted_ns < rec->elapsed_ns / 3 * 2))
		rec->elapsed_ns = counted_ns;
	for (size_t i = 0; (reader->end_ns || reader->duration_ns) && i < block->row_count; i++)
		block->rows[i].elapsed_ns = rec->elapsed_ns;
	if (reader->started_ms && rec->elapsed_ns && !reader->is_mean) {
		rec->start_ms = reader->started_ms + reader->previous_end_ns / NS_PER_MS;
		rec->end_ms = reader->started_ms +
			      (reader->previous_end_ns + rec->elapsed_ns) / NS_PER_MS;
	}
}

static bool counts_user_only(const struct schema *schema)
{
	bool found = false;

	for (size_t i = 0; i < schema->field_count; i++) {
		struct span name = span_of(schema->fields[i].name);

		if (perf_name_parse(name).user_only)
			found = true;
		else if (!span_starts(name, "duration_time") && !span_starts(name, "user_time") &&
			 !span_starts(name, "system_time"))
			return false;
	}
	return found;
}

static size_t count_of(const struct perf_reader *reader)
{
	return reader->counts.count + reader->of_cores.count;
}

static void add_block(struct perf_reader *reader, struct perf_counts *counts)
{
	const struct schema *schema;

	if (!counts->schema)
		return;
	schema = catalog_keep_schema(reader->input->catalog, counts->schema);
	counts->schema = NULL;
	perf_counts_fill(counts, record_add_block(&reader->record, schema, schema->name));
}

static void give_interval(struct perf_reader *reader)
{
	struct record *rec = &reader->record;
	const struct schema *schema;

	record_clear(rec);
	add_block(reader, &reader->counts);
	add_block(reader, &reader->of_cores);
	schema = rec->blocks->schema;
	if (reader->is_guessed_run && schema != reader->last_schema && !reader->told_of_guess) {
		input_notice(
			reader->input, reader->first_line_number,
			"'%s' comes again, and is taken to start another run; if it was given twice, "
			"sums have it twice, so let perf write the file with -o",
			schema->fields->name);
		reader->told_of_guess = true;
	}
	reader->last_schema = schema;
	set_times(reader, rec->blocks);
	if (rec->block_count > 1)
		rec->blocks[1].rows->elapsed_ns = rec->elapsed_ns;
	reader->run.user_only = counts_user_only(schema);
	input_give(reader->input,
		   (struct sample){
			   .run = origin_keep(reader->input, &reader->run, ORIGIN_PERF_STAT),
			   .record = rec,
			   .starts_command = !reader->previous_end_ns && !reader->is_guessed_run,
			   .is_to_the_second = true });
}

/* The last interval of a file may be one that perf is still writing. */
static void close_interval(struct perf_reader *reader, bool is_last)
{
	if (!count_of(reader))
		return;
	if (reader->is_damaged) {
		reader->is_damaged = false;
	} else if (reader->end_ns && count_of(reader) < reader->previous_count) {
		if (!is_last)
			input_damage(reader->input, reader->first_line_number,
				     "skipped a damaged interval: it has %zu counts, not %zu",
				     count_of(reader), reader->previous_count);
	} else {
		/* perf leaves out the threads that counted nothing. */
		reader->previous_count = reader->has_threads ? 0 : count_of(reader);
		give_interval(reader);
	}
	reader->previous_end_ns = reader->end_ns;
	reader->duration_ns = 0;
	perf_counts_clear(&reader->counts);
	perf_counts_clear(&reader->of_cores);
}

static void start_run(struct perf_reader *reader)
{
	close_interval(reader, false);
	reader->has_heading = reader->has_title = reader->is_guessed_run = reader->has_ended =
		false;
	reader->started_ms = reader->previous_end_ns = reader->end_ns = 0;
	reader->previous_count = 0;
}

/* perf writes the local time, and not its zone. */
static void take_heading(struct perf_reader *reader, struct span date)
{
	struct tm fields = { .tm_isdst = -1 };
	char text[64];
	time_t seconds;

	start_run(reader);
	reader->is_damaged = false;
	reader->has_heading = true;
	span_copy(date, text, sizeof(text));
	if (strptime(text, " %a %b %d %H:%M:%S %Y", &fields) && (seconds = mktime(&fields)) > 0)
		reader->started_ms = (uint64_t)seconds * 1000;
}

static void add_count(struct perf_reader *reader, const struct perf_line *line)
{
	const struct value *value =
		perf_counts_add(line->is_of_core ? &reader->of_cores : &reader->counts, line);

	if (!value)
		origin_refuse_excess(reader->input, "events", SCHEMA_FIELDS_MAX);
	else if (count_of(reader) > RECORD_VALUES_MAX)
		origin_refuse_excess(reader->input, "counts an interval", RECORD_VALUES_MAX);
	else if (span_starts(line->event, "duration_time"))
		reader->duration_ns = value->count;
}

/* Runs appended from stderr have no heading. An event given twice is multiplexed, as a rule. */
static bool repeats_run(struct perf_reader *reader, const struct perf_line *line)
{
	return !reader->has_heading && !reader->has_title && !line->end_ns &&
	       line->running_percent == 100 &&
	       perf_counts_start_over(reader->of_cores.count && !reader->counts.count ?
					      &reader->of_cores :
					      &reader->counts,
				      line);
}

static void take_count(struct perf_reader *reader, const struct perf_line *line)
{
	bool has_cpus = line->has_cpu || line->is_of_core;

	if (reader->has_ended)
		start_run(reader);
	if (line->cpu >= CPUS_MAX) {
		origin_refuse_excess(reader->input, "CPUs", CPUS_MAX);
		return;
	}
	if (reader->end_ns && !line->end_ns) {
		input_notice_once(reader->input,
				  "left out these counts after the intervals, as --summary repeats "
				  "their sums; give another run a file of its own");
		return;
	}
	/* Any driver may bring a unit of its own, so an unknown one need not be damage. */
	if (line->unit.length && !perf_is_usual_unit(line->unit))
		input_notice_once(
			reader->input,
			"the unit '%.*s' is unknown, so '%.*s' and any like it get rows of their own, "
			"with the values as written",
			SPAN_ARG(line->unit), SPAN_ARG(line->event));
	if (line->end_ns < reader->end_ns ||
	    (count_of(reader) &&
	     (has_cpus != reader->has_cpus || !line->end_ns != !reader->end_ns))) {
		start_run(reader);
	} else if (repeats_run(reader, line)) {
		start_run(reader);
		reader->is_guessed_run = true;
	} else if (line->end_ns != reader->end_ns) {
		close_interval(reader, false);
	}
	if (!count_of(reader)) {
		reader->end_ns = line->end_ns;
		reader->has_cpus = has_cpus;
		reader->has_threads = line->is_of_thread;
		if (!reader->has_title)
			reader->is_mean = line->is_mean;
		reader->first_line_number = reader->input->lines.number;
	}
	add_count(reader, line);
}

/* After a whole interval, what is lost belongs to the next. */
static void take_gap(void *state)
{
	struct perf_reader *reader = state;

	if (reader->end_ns && count_of(reader) == reader->previous_count)
		close_interval(reader, false);
	reader->is_damaged = true;
}

static void take_title(struct perf_reader *reader, const struct perf_line *line)
{
	if (reader->end_ns && !reader->has_ended)
		return;
	if (count_of(reader))
		start_run(reader);
	reader->has_title = true;
	reader->is_mean = line->is_mean;
}

/* They are the program's, and so have no place among the rows of CPUs. */
static void take_usage(struct perf_reader *reader, const struct perf_line *line)
{
	if (reader->has_ended && !reader->end_ns &&
	    !index_find(&reader->counts.events, line->event))
		perf_counts_add(reader->has_cpus ? &reader->of_cores : &reader->counts, line);
}

static void take_line(void *state, struct span line)
{
	struct perf_reader *reader = state;
	struct perf_line parsed;
	struct span rest;

	rest = line = line_as_typed(line, &reader->parser.cells.line);
	if (take_key(&rest, "#started on")) {
		take_heading(reader, rest);
		return;
	}
	switch (parse(&reader->parser, line, &parsed)) {
	case PERF_COUNT:
		if (parsed.is_rounded)
			input_refuse_for(
				reader->input,
				"use the file as perf wrote it, or save it with all digits shown",
				"a spreadsheet has rounded the numbers of line %llu to a form such as 8.25E+11",
				(unsigned long long)reader->input->lines.number);
		else
			take_count(reader, &parsed);
		break;
	case PERF_DAMAGED:
		if (!reader->input->lines.unterminated || !reader->end_ns)
			input_damage(reader->input, reader->input->lines.number,
				     "skipped the counts around this line, which is not as perf "
				     "stat writes it");
		take_gap(reader);
		break;
	case PERF_UNREAD:
		input_notice_once(
			reader->input,
			"left out this line and any like it, which has a number but is no count "
			"as perf stat writes it");
		break;
	case PERF_TITLE:
		take_title(reader, &parsed);
		break;
	case PERF_ELAPSED:
		reader->has_ended = count_of(reader);
		if (reader->has_ended && !reader->end_ns)
			reader->duration_ns = value_of_number(parsed.number, 0).count;
		break;
	case PERF_USAGE:
		take_usage(reader, &parsed);
		break;
	case PERF_OTHER:
		break;
	}
}

static void finish(void *state)
{
	close_interval(state, true);
}

const struct input_kind perf_stat_input = {
	.name = "perf stat",
	.recognises = recognises,
	.open = open_perf,
	.take_line = take_line,
	.take_gap = take_gap,
	.finish = finish,
	.close = close_perf,
};
