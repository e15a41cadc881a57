/* likwid-perfctr and likwid-mpirun: finds titles and tables, text or CSV, among other output. */
#include <stdio.h>
#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/base/cpuset.h"
#include "report/import/likwid_timeline.h"
#include "report/import/likwid_title.h"
#include "report/read/origin.h"

#define GHZ_DECIMALS 9
#define CURE_FOR_MIXING "give each process its own file with likwid-perfctr -o"

enum place {
	OUTSIDE,
	BELOW_HEADING, /* of a box: a rule comes next */
	IN_BOX,
	IN_CSV,
	IN_STAT_BOX,
	BELOW_STAT_HEADING,
};

struct likwid_reader {
	struct input *input;
	struct likwid_run run;
	struct likwid_timeline timeline;
	struct cells cells;
	char separator; /* of `cells`; '|' in a box */
	struct likwid_title title;
	bool is_title_used; /* by earlier tables */
	uint64_t first_line_number; /* of `tables` */
	uint64_t heading_line_number; /* of `table` */
	struct likwid_table tables[LIKWID_TABLE_KINDS]; /* whole ones, under the title */
	struct likwid_table table; /* being read */
	struct likwid_table heading; /* of the present line */
	enum place place;
	uint64_t announced_rows; /* by a TABLE line; 0 if there was none */
	bool just_closed_box, just_had_title;
	bool is_lost; /* until the next title; the user was told */
	bool told_of_mixing, told_of_no_title;
	bool had_table;
};

static bool is_rule(struct span line)
{
	return span_starts(line, "+--") && line.data[line.length - 1] == '+';
}

/* Returns the separator, or 0 if the line has too many cells. */
static char split(struct cells *cells, struct span line)
{
	char separator = ',';

	if (take_prefix(&line, "|"))
		separator = '|';
	else if (memchr(line.data, ';', line.length))
		separator = ';';
	else if (memchr(line.data, '\t', line.length))
		separator = '\t';
	return (char)(cells_split_by(cells, line, separator) ? separator : 0);
}

struct signs {
	struct likwid_table table;
	bool is_long, after_name;
};

static bool is_sign(struct cells *cells, struct span line, void *state)
{
	struct signs *signs = state;
	bool found;

	split(cells, line);
	found = likwid_table_start(&signs->table, cells) != LIKWID_NO_HEADING &&
		(signs->table.column_count || signs->table.has_counters);
	likwid_table_clear(&signs->table);
	/* The frame is enough where a program's output may fill the rest of the head. */
	found |= signs->is_long && signs->after_name && span_starts(line, "CPU type:");
	signs->after_name = span_starts(line, "CPU name:");
	return found;
}

static bool recognises(struct span head)
{
	return head_has_sign(head, is_sign,
			     &(struct signs){ .is_long = head.length > INPUT_HEAD_MAX_BYTES / 2 });
}

static void *open_likwid(struct input *input)
{
	struct likwid_reader *reader = xcalloc(1, sizeof(*reader));

	reader->input = reader->run.input = input;
	origin_find_host(&reader->run.run, input->path);
	return reader;
}

static void drop_tables(struct likwid_reader *reader)
{
	for (size_t i = 0; i < LIKWID_TABLE_KINDS; i++)
		likwid_table_clear(&reader->tables[i]);
	reader->first_line_number = 0;
}

static void close_likwid(void *state)
{
	struct likwid_reader *reader = state;

	drop_tables(reader);
	likwid_table_clear(&reader->table);
	likwid_table_clear(&reader->heading);
	likwid_run_free(&reader->run);
	likwid_timeline_free(&reader->timeline);
	cells_free(&reader->cells);
	free(reader);
}

static void take_gap(void *state)
{
	struct likwid_reader *reader = state;

	reader->place = OUTSIDE;
	reader->is_lost = true;
}

static void skip_table(struct likwid_reader *reader, const char *why)
{
	if (!reader->is_lost)
		input_damage(reader->input, reader->input->lines.number,
			     "skipped the tables from here to the next title: %s", why);
	take_gap(reader);
}

static void skip_mixed_tables(struct likwid_reader *reader)
{
	drop_tables(reader);
	skip_table(reader, "the lines of several writers are interleaved; " CURE_FOR_MIXING);
}

/* A title that was garbled or left out cannot be told from a program's output. */
static void add_section(struct likwid_reader *reader)
{
	struct likwid_title title = reader->is_title_used ? (struct likwid_title){ 0 } :
							    reader->title;
	bool lacks_region = !title.region[0] && likwid_tables_are_of_region(reader->tables);
	struct likwid_layout layout = { 0 };
	char name[NAME_MAX_BYTES + 1];

	snprintf(name, sizeof(name), "%s%c%s", title.group[0] ? title.group : LIKWID_UNNAMED_GROUP,
		 title.region[0] ? LIKWID_REGION_MARK : '\0', title.region);
	if ((!title.group[0] || lacks_region) && !reader->told_of_no_title) {
		input_notice(
			reader->input, reader->first_line_number,
			"no title names the %s of this table, so it and any like it go by '%s'; "
			"put a line such as '%sGroup 1: MEM' above it",
			title.group[0] ? "region" : "group", name,
			lacks_region ? "Region solve, " : "");
		reader->told_of_no_title = true;
	}
	likwid_lay_out(&layout, reader->input->catalog, name, reader->tables);
	likwid_run_add(&reader->run, &layout);
	reader->is_title_used = true;
}

static void close_section(struct likwid_reader *reader)
{
	const struct likwid_table *tables = reader->tables;
	size_t metrics = tables[LIKWID_METRICS].row_count;
	size_t events = tables[LIKWID_EVENTS].row_count;

	if (metrics >= SCHEMA_METRICS_MAX)
		origin_refuse_excess(reader->input, "metrics", SCHEMA_METRICS_MAX - 1);
	else if (tables[LIKWID_REGION].row_count + events + metrics > LIKWID_ROWS_MAX)
		origin_refuse_excess(reader->input, "events and metrics", LIKWID_ROWS_MAX);
	else if (events || metrics)
		add_section(reader);
	drop_tables(reader);
}

static void close_table(struct likwid_reader *reader)
{
	struct likwid_table *table = &reader->table;

	reader->place = OUTSIDE;
	if (!table->row_count) {
		skip_mixed_tables(reader);
		return;
	}
	if (likwid_table_repeats(table)) {
		skip_table(reader, "this one has a CPU or a counter twice, as when writers are "
				   "interleaved or ranks share a CPU");
		return;
	}
	/* Tables that were copied without their titles. */
	for (size_t kind = table->kind; kind < LIKWID_TABLE_KINDS; kind++)
		if (reader->tables[kind].row_count)
			close_section(reader);
	for (size_t kind = 0; kind < table->kind; kind++)
		if (reader->tables[kind].row_count &&
		    !likwid_tables_have_same_columns(&reader->tables[kind], table))
			skip_mixed_tables(reader);
	if (reader->is_lost)
		return;
	likwid_table_clear(&reader->tables[table->kind]);
	reader->tables[table->kind] = *table;
	reader->first_line_number = reader->first_line_number ?: reader->heading_line_number;
	*table = (struct likwid_table){ 0 };
}

/* A line came that cannot belong to the table being read. */
static void end_table(struct likwid_reader *reader)
{
	if (reader->place == IN_CSV &&
	    (!reader->announced_rows || reader->table.kind == LIKWID_REGION))
		close_table(reader);
	else if (reader->place == IN_CSV || reader->place == IN_BOX ||
		 reader->place == BELOW_HEADING)
		skip_table(reader, "this one is cut short, or interleaved with another writer's");
	reader->place = OUTSIDE;
}

static void set_title(struct likwid_reader *reader, const struct likwid_title *title)
{
	end_table(reader);
	close_section(reader);
	reader->title = *title;
	reader->is_lost = reader->is_title_used = false;
	reader->announced_rows = 0;
}

static void take_csv_title(struct likwid_reader *reader)
{
	struct likwid_title title = { 0 };
	long double rows = 0;
	bool has_rows = cell_number(reader->cells.items[reader->cells.count - 1], &rows), is_first;

	if (!likwid_title_of_csv(&reader->cells, &title, &is_first)) {
		if (reader->cells.count < 4 || !has_rows)
			return;
		set_title(reader, &title);
		skip_table(reader, "this title names no group");
	} else {
		/* likwid-mpirun 4.3 names a region only above its first table. */
		if (!is_first && strcmp(title.region, "nil") == 0)
			memcpy(title.region, reader->title.region, sizeof(title.region));
		if (is_first || !likwid_titles_equal(&title, &reader->title))
			set_title(reader, &title);
	}
	end_table(reader);
	reader->announced_rows = has_rows ? value_of_number(rows, 0).count : 0;
}

static bool take_title(struct likwid_reader *reader, struct span line, bool follows_title)
{
	struct likwid_title title = reader->title;
	bool is_mixed = false;

	if (reader->cells.count == 2 && reader->separator != '|')
		line = cells_join(&reader->cells, 0, 1);
	if (likwid_title_of_text(line, &title))
		is_mixed = follows_title && !likwid_titles_equal(&title, &reader->title);
	else if (!likwid_title_take_part(line, follows_title, &title))
		return false;
	set_title(reader, &title);
	if (is_mixed)
		skip_mixed_tables(reader);
	reader->just_had_title = true;
	return true;
}

/* The text after "CPU name:" and the like, without the separators and quotes of a CSV line. */
static struct span frame_text(struct span text)
{
	while (text.length && strchr(",;\" \t", text.data[0]))
		text = span_after(text, 1);
	while (text.length && strchr(",;\" \t", text.data[text.length - 1]))
		text.length--;
	return text;
}

static void tell_of_mixing(struct likwid_reader *reader)
{
	if (!reader->told_of_mixing)
		input_damage(reader->input, reader->input->lines.number,
			     "the lines of several writers are interleaved, so only whole tables "
			     "are read; " CURE_FOR_MIXING);
	reader->told_of_mixing = true;
}

static bool take_frame(struct likwid_reader *reader, struct span line)
{
	struct run *run = &reader->run.run;
	struct span rest = line, text;
	long double ghz;

	take_prefix(&rest, "\"");
	if (!take_prefix(&rest, "CPU name:") && !take_prefix(&rest, "CPU type:") &&
	    !take_prefix(&rest, "CPU clock:"))
		return false;
	text = frame_text(rest);
	line = frame_text(line);
	if (memmem(text.data, text.length, line.data, strlen("CPU name"))) {
		tell_of_mixing(reader);
	} else if (take_prefix(&line, "CPU name")) {
		end_table(reader);
		/* CSV repeats the frame for each region. */
		if (!memchr(rest.data, ',', rest.length < 2 ? rest.length : 2) &&
		    reader->separator != ';') {
			set_title(reader, &(struct likwid_title){ 0 });
			likwid_run_give(&reader->run);
		}
		span_copy(text, run->cpu_name, sizeof(run->cpu_name));
	} else if (take_prefix(&line, "CPU type")) {
		span_copy(text, run->cpu_type, sizeof(run->cpu_type));
	} else if (cell_number(span_take_word(&text), &ghz)) {
		run->clock_hz = value_of_number(ghz, GHZ_DECIMALS).count;
	}
	return true;
}

static void take_heading(struct likwid_reader *reader, enum likwid_heading heading)
{
	bool is_box = reader->separator == '|';

	end_table(reader);
	reader->had_table = true;
	if (heading == LIKWID_STAT_HEADING) {
		reader->place = is_box ? BELOW_STAT_HEADING : OUTSIDE;
	} else if (!reader->is_lost) {
		likwid_table_clear(&reader->table);
		reader->table = reader->heading;
		reader->heading_line_number = reader->input->lines.number;
		reader->heading = (struct likwid_table){ 0 };
		reader->place = is_box ? BELOW_HEADING : IN_CSV;
	}
}

static void take_rule(struct likwid_reader *reader)
{
	if (reader->place == BELOW_HEADING) {
		reader->place = IN_BOX;
	} else if (reader->place == BELOW_STAT_HEADING) {
		reader->place = IN_STAT_BOX;
	} else if (reader->place == IN_BOX) {
		close_table(reader);
		reader->just_closed_box = true;
	} else {
		end_table(reader);
	}
}

static void take_row(struct likwid_reader *reader, struct span line)
{
	struct likwid_table *table = &reader->table;

	if (table->row_count == LIKWID_ROWS_MAX) {
		origin_refuse_excess(reader->input, "events and metrics", LIKWID_ROWS_MAX);
	} else if (table->row_count * table->column_count > LIKWID_CELLS_MAX) {
		origin_refuse_excess(reader->input, "cells a table", LIKWID_CELLS_MAX);
	} else if (likwid_table_add_row(table, &reader->cells)) {
		if (reader->place == IN_CSV && table->kind != LIKWID_REGION &&
		    table->row_count == reader->announced_rows)
			close_table(reader);
	} else if (reader->place == IN_CSV && !reader->announced_rows) {
		close_table(reader);
	} else if (reader->place == IN_BOX ? memchr(line.data, '|', line.length) != NULL :
					     reader->cells.count > table->column_count) {
		skip_table(reader, "this row lacks a number for each CPU, or is interleaved with "
				   "another writer's");
	}
}

static void take_line(void *state, struct span line)
{
	struct likwid_reader *reader = state;
	bool follows_box = reader->just_closed_box, follows_title = reader->just_had_title;
	enum likwid_heading heading;

	line = line_as_typed(line, &reader->cells.line);
	if (likwid_timeline_take_line(&reader->timeline, &reader->run, line))
		return;
	reader->separator = split(&reader->cells, line);
	if (!reader->cells.count)
		return;
	reader->just_closed_box = reader->just_had_title = false;
	/* What seemed to close that box was the top of another. */
	if (follows_box && reader->separator == '|')
		skip_mixed_tables(reader);
	heading = likwid_table_start(&reader->heading, &reader->cells);
	if (heading == LIKWID_ABSURD_HEADING)
		origin_refuse_excess(reader->input, "CPUs", CPUS_MAX);
	else if (heading != LIKWID_NO_HEADING && !reader->separator)
		origin_refuse_excess(reader->input, "columns", CELLS_MAX);
	else if (heading != LIKWID_NO_HEADING)
		take_heading(reader, heading);
	else if (is_rule(line))
		take_rule(reader);
	else if (span_is_any_case(reader->cells.items[0], "TABLE"))
		take_csv_title(reader);
	else if (take_frame(reader, line) || take_title(reader, line, follows_title))
		return;
	else if (reader->place == IN_BOX || reader->place == IN_CSV)
		take_row(reader, line);
	else if (reader->heading.kind == LIKWID_EVENTS && reader->heading.has_counters)
		skip_table(reader, "this heading does not name CPUs as LIKWID does");
}

static void finish(void *state)
{
	struct likwid_reader *reader = state;

	end_table(reader);
	close_section(reader);
	likwid_run_give(&reader->run);
	if (!reader->had_table && !reader->timeline.had_line)
		input_refuse_for(
			reader->input,
			reader->timeline.cpus.column_count ?
				"a timeline's numbers go to stderr, so keep that too, with 2>&1" :
				NULL,
			"LIKWID wrote no table into it");
}

#define READER                                                                               \
	.open = open_likwid, .take_line = take_line, .take_gap = take_gap, .finish = finish, \
	.close = close_likwid

const struct input_kind likwid_input = {
	.name = "likwid-perfctr and likwid-mpirun",
	.recognises = recognises,
	.is_part_of_logs = true,
	READER,
};

/* No log has a timeline, so its first lines settle what it is. */
const struct input_kind likwid_timeline_input = {
	.name = "LIKWID's timelines",
	.recognises = likwid_timeline_recognises,
	READER,
};
