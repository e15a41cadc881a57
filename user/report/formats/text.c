/* The report for people: one host's tables and a summary, or many hosts side by side. */
#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/log/tables.h"
#include "lib/model/job.h"
#include "report/formats/columns.h"
#include "report/formats/format.h"
#include "report/formats/job_text.h"
#include "report/formats/summary.h"

#define LIST_WIDTH 100
#define LIST_INDENT 30
#define BLANKS_NAMED_MAX 8

struct text {
	const struct report *report;
	struct buffer *out;
	struct tables tables;
	struct column_cache columns;
	struct summary summary;
	uint64_t shown_count; /* of intervals */
};

static void lay_out(const void *context, const struct schema *schema, struct column *column)
{
	buffer_add_printable(&column->label, column->name);
	buffer_add_char(&column->label, ' ');
}

static void *begin(const struct report *report)
{
	struct text *text = xcalloc(1, sizeof(*text));

	text->report = report;
	text->out = &report->out->text;
	text->summary.totals.skips_job_cpus = !report->selection->job &&
					      !report->selection->metrics.count;
	text->columns = (struct column_cache){ .selection = report->selection, .lay_out = lay_out };
	return text;
}

/* Then just those are listed, for each CPU too, in place of the tables. */
static bool has_chosen_metrics(const struct text *text)
{
	return text->report->selection->metrics.count;
}

static void add_heading(struct buffer *out, const char *title, const struct sample *sample)
{
	const struct record *rec = sample->record;

	buffer_add(out, title);
	buffer_add(out, sample->host[0] ? " of " : "");
	buffer_add_printable(out, sample->host);
	if (rec->start_ms && !sample->since_boot) {
		buffer_add(out, " from ");
		buffer_add_time(out, rec->start_ms);
	}
	if (rec->end_ms) {
		buffer_add(out, " to ");
		buffer_add_time(out, rec->end_ms);
	}
	if (rec->elapsed_ns && !sample->since_boot) {
		buffer_add(out, ", ");
		buffer_add_decimal(out, (rec->elapsed_ns + NS_PER_MS / 2) / NS_PER_MS, 3);
		buffer_add(out, " s");
	}
	if (sample->run->user_only)
		buffer_add(out, ", user mode only");
}

static void add_item(struct buffer *out, const struct column *column, const struct rows *row)
{
	enum state state = column_state(column, row);

	buffer_add_span(out, buffer_span(&column->label));
	if (!state_has_number(state)) {
		buffer_add(out, state_name(state));
		return;
	}
	if (column->field)
		out->length += column_format(buffer_reserve(out, NUMBER_MAX), column, row);
	else
		buffer_printf(out, "%.6g", row->metrics[column->index].number);
	if (state != STATE_OK)
		buffer_printf(out, " (%s)", state_name(state));
}

static bool is_worth_listing(const struct text *text, const struct column *column,
			     const struct rows *row)
{
	enum state state = column_state(column, row);

	if (state == STATE_ELSEWHERE || has_chosen_metrics(text))
		return state != STATE_ELSEWHERE;
	return !state_has_number(state) || !column->field || row->values[column->index].count;
}

static void list_row(struct text *text, const struct rows *row)
{
	const struct columns *columns = columns_of(&text->columns, row->block->schema);
	AUTO_BUFFER struct buffer item = { 0 };
	struct buffer *out = text->out;
	size_t row_start = out->length, line_start = row_start, listed = 0;

	buffer_printf(out, "%s ", row->block->schema->scope);
	buffer_add_printable(out, row->block->name);
	if (row->cpu != WHOLE_NODE)
		buffer_printf(out, "%score %d", row->block->name[0] ? " " : "", row->cpu);
	for (size_t i = 0; i < columns->count; i++) {
		if (!is_worth_listing(text, &columns->items[i], row))
			continue;
		buffer_clear(&item);
		add_item(&item, &columns->items[i], row);
		buffer_add(out, listed ? "," : "");
		if (listed++ && out->length - line_start + item.length + 2 > LIST_WIDTH) {
			buffer_add_char(out, '\n');
			line_start = out->length;
		}
		do
			buffer_add_char(out, ' ');
		while (out->length - line_start < LIST_INDENT);
		buffer_add_span(out, buffer_span(&item));
	}
	buffer_add_char(out, '\n');
	if (!listed)
		out->length = row_start;
}

static bool has_table(const struct text *text, const struct block *block)
{
	return !has_chosen_metrics(text) && tables_show(block);
}

/* Blocks with no number at all, such as interfaces that lived for one record, share a line. */
struct blanks {
	struct buffer names;
	size_t count;
};

static bool note_if_blank(struct blanks *blanks, const struct rows *row)
{
	const struct schema *schema = row->block->schema;

	for (size_t i = 0; i < schema->field_count; i++)
		if (state_has_number(row->values[i].state))
			return false;
	if (!schema->field_count || schema->precomputed_count)
		return false;
	if (blanks->count++ < BLANKS_NAMED_MAX) {
		buffer_printf(&blanks->names, "%s%s%s", blanks->count > 1 ? ", " : "",
			      schema->scope, row->block->name[0] ? " " : "");
		buffer_add_printable(&blanks->names, row->block->name);
		buffer_printf(&blanks->names, " (%s)", state_name(row->values[0].state));
	}
	return true;
}

static void list_blanks(struct blanks *blanks, struct buffer *out)
{
	if (blanks->count)
		buffer_printf(out, "No number: %s", buffer_string(&blanks->names));
	if (blanks->count > BLANKS_NAMED_MAX)
		buffer_printf(out, " and %zu more", blanks->count - BLANKS_NAMED_MAX);
	buffer_add(out, blanks->count ? "\n" : "");
	buffer_free(&blanks->names);
}

/* The blocks that have no table, without their zeros. */
static void list_blocks(struct text *text, const struct sample *sample)
{
	struct blanks blanks = { 0 };
	struct rows row;

	for (size_t i = 0; i < sample->record->block_count; i++) {
		const struct block *block = &sample->record->blocks[i];

		/* Jobs have their tables at the end, which --follow never reaches. */
		if (has_table(text, block) ||
		    (block_is_of_job(block) && !has_chosen_metrics(text) && !text->report->follow))
			continue;
		if (has_chosen_metrics(text)) {
			for (rows_start(&row, sample->run, block); rows_next(&row);)
				list_row(text, &row);
		} else {
			rows_of_node(&row, sample->run, block);
			if (!note_if_blank(&blanks, &row))
				list_row(text, &row);
		}
		output_spill(text->report->out);
	}
	list_blanks(&blanks, text->out);
	buffer_add_char(text->out, '\n');
}

static void add_tables(struct text *text, const struct sample *sample)
{
	if (!has_chosen_metrics(text))
		tables_add(&text->tables, sample->run, sample->record, text->out);
}

static void show_interval(struct text *text, const struct sample *given)
{
	struct sample shown = figure_rows_add(text->report->figures, given), *sample = &shown;
	size_t before_tables;

	add_heading(text->out, "Interval", sample);
	buffer_add_char(text->out, '\n');
	before_tables = text->out->length;
	if (!text->report->selection->job)
		add_tables(text, sample);
	if (text->out->length == before_tables)
		list_blocks(text, sample);
	output_spill(text->report->out);
	text->shown_count++;
}

static void take(void *state, const struct sample *sample)
{
	struct text *text = state;
	const struct report *report = text->report;

	if (!report->total && !sample->since_boot &&
	    ((report->host_count <= 1 && !report->selection->job) || report->follow ||
	     has_chosen_metrics(text)))
		show_interval(text, sample);
	summary_add(&text->summary, sample);
}

static void show_total(struct text *text, const struct host_summary *host, bool with_tables)
{
	const struct total *total = host->total;
	struct sample sample = { .run = total->run,
				 .record = &total->sum.record,
				 .group_size = host->group_size,
				 .host = total->host };

	if (total->sum.record_count) {
		add_heading(text->out, "Total", &sample);
		if (host->group_size)
			buffer_printf(text->out, ", %zu host%s, mean of %zu run%s\n",
				      host->group_size, host->group_size == 1 ? "" : "s",
				      host->group_runs, host->group_runs == 1 ? "" : "s");
		else
			buffer_printf(text->out, ", %llu record%s\n",
				      (unsigned long long)total->sum.record_count,
				      total->sum.record_count == 1 ? "" : "s");
		sample = figure_rows_add(text->report->figures, &sample);
		if (with_tables)
			add_tables(text, &sample);
		list_blocks(text, &sample);
		if (!has_chosen_metrics(text))
			summary_format_host(host, text->out);
	}
	sample.record = &total->since_boot;
	sample.since_boot = true;
	sample = figure_rows_add(text->report->figures, &sample);
	if (sample.record->block_count) {
		add_heading(text->out, "Since the boot", &sample);
		buffer_add_char(text->out, '\n');
		add_tables(text, &sample);
		list_blocks(text, &sample);
	}
}

static void end(void *state)
{
	struct text *text = state;
	struct index *hosts = &text->summary.hosts;
	bool shows_job;

	summary_settle(&text->summary);
	shows_job = text->report->selection->job && !has_chosen_metrics(text) &&
		    job_text_tables(&text->summary.totals, text->out);
	if (shows_job)
		buffer_add(
			text->out,
			"The whole of its nodes meanwhile, other jobs included; traffic belongs to no job\n");
	if (hosts->count < 2 || has_chosen_metrics(text) ||
	    !summary_compare_hosts(&text->summary, text->out))
		for (size_t i = 0; i < hosts->count; i++)
			show_total(text, hosts->entries[i]->item, !text->shown_count && !shows_job);
	if (!shows_job && !has_chosen_metrics(text))
		job_text_list(&text->summary.totals, text->out);
	summary_free(&text->summary);
	column_cache_free(&text->columns);
	tables_free(&text->tables);
	free(text);
}

const struct format text_format = {
	.name = "text",
	.sums_itself = true,
	.begin = begin,
	.take = take,
	.end = end,
};
