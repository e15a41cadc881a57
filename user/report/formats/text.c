/* The report for people: one host's summary and tables, or many hosts side by side. */
#include <stdlib.h>
#include <sys/param.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/terminal.h"
#include "lib/log/tables.h"
#include "lib/model/job.h"
#include "report/formats/busiest.h"
#include "report/formats/columns.h"
#include "report/formats/format.h"
#include "report/formats/job_text.h"
#include "report/formats/readable.h"
#include "report/formats/summary.h"

#define LIST_WIDTH 100
#define SUMMARY_WIDTH 112
#define LIST_INDENT 30
#define BLANKS_NAMED_MAX 8

struct text {
	const struct report *report;
	struct buffer *out;
	struct tables tables;
	struct column_cache columns;
	struct summary summary;
	struct job_evidence evidence; /* with --job */
	size_t columns_max; /* of the terminal */
	uint64_t interval_count; /* of those that are shown, before the summary or after it */
	bool has_summary; /* the summary is written; any further samples are the second reading */
};

/* With --metric, just those are listed, exactly and for each CPU too, in place of the tables. */
static bool has_chosen_metrics(const struct text *text)
{
	return text->report->selection->metrics.count;
}

static bool is_size(const struct text *text, const struct column *column)
{
	return !has_chosen_metrics(text) && column->field && field_is_size(column->field);
}

static void lay_out(const void *context, const struct schema *schema, struct column *column)
{
	const char *suffix = strrchr(column->name, '_');

	buffer_add_printable(&column->label, column->name);
	if (is_size(context, column) && suffix && strcmp(suffix, "_bytes") == 0)
		column->label.length -= strlen(suffix);
	buffer_add_char(&column->label, ' ');
}

static void *begin(const struct report *report)
{
	struct text *text = xcalloc(1, sizeof(*text));

	text->report = report;
	text->evidence.only_job = report->selection->job;
	text->out = &report->out->text;
	text->summary.totals.skips_job_cpus = !report->selection->job &&
					      !report->selection->metrics.count;
	text->summary.totals.packs_cpus = !report->follow;
	text->columns = (struct column_cache){ .selection = report->selection,
					       .lay_out = lay_out,
					       .context = text };
	text->columns_max = (size_t)terminal_size(report->out->fd).columns ?: SIZE_MAX;
	report->out->fits_tables = true;
	return text;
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

static void add_item(const struct text *text, struct buffer *out, const struct column *column,
		     const struct rows *row)
{
	enum state state = column_state(column, row);

	buffer_add_span(out, buffer_span(&column->label));
	if (!state_has_number(state)) {
		buffer_add(out, state_name(state));
		return;
	}
	if (is_size(text, column))
		readable_field(
			out, column->field,
			(struct real){ field_number(column->field, row->values[column->index]),
				       STATE_OK },
			false);
	else if (column->field)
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
		add_item(text, &item, &columns->items[i], row);
		buffer_add(out, listed ? "," : "");
		if (listed++ && out->length - line_start + item.length + 2 >
					MIN(text->columns_max, LIST_WIDTH)) {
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
		if (has_table(text, block) || (busiest_shows(block) && !has_chosen_metrics(text)) ||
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
	if (!has_chosen_metrics(text))
		busiest_add(text->out, sample->record);
}

static void add_tables(struct text *text, const struct sample *sample)
{
	if (!has_chosen_metrics(text))
		tables_add(&text->tables, sample->run, sample->record, text->out);
}

/* Ends the heading's line. */
static void add_alarms(struct text *text, const struct record *rec)
{
	if (!has_chosen_metrics(text))
		readable_alarms(text->out, rec, "\nALARM ");
	buffer_add_char(text->out, '\n');
}

static void show_interval(struct text *text, const struct sample *given)
{
	struct sample shown = figure_rows_add(text->report->figures, given), *sample = &shown;
	size_t before_tables;

	add_heading(text->out, "Interval", sample);
	add_alarms(text, given->record);
	before_tables = text->out->length;
	if (!text->report->selection->job)
		add_tables(text, sample);
	if (text->out->length == before_tables)
		list_blocks(text, sample);
	output_spill(text->report->out);
}

/* Where the inputs can be read twice, the intervals follow the summary. */
static bool defers_intervals(const struct text *text)
{
	return text->report->can_read_again && !has_chosen_metrics(text) && !text->has_summary;
}

static bool shows_intervals(const struct report *report)
{
	return !report->total && ((report->host_count <= 1 && !report->selection->job) ||
				  report->follow || report->selection->metrics.count);
}

static bool only_sums(const struct report *report)
{
	return !shows_intervals(report) && !report->selection->job;
}

static void join(void *state, void *part)
{
	struct summary *all = &((struct text *)state)->summary;
	struct summary *some = &((struct text *)part)->summary;

	index_join(&all->hosts, &some->hosts);
	totals_join(&all->totals, &some->totals);
}

static void take(void *state, const struct sample *sample)
{
	struct text *text = state;

	if (shows_intervals(text->report) && !sample->since_boot) {
		text->interval_count++;
		if (!defers_intervals(text))
			show_interval(text, sample);
	}
	if (text->has_summary)
		return;
	summary_add(&text->summary, sample);
	if (text->evidence.only_job)
		job_evidence_add(&text->evidence, sample);
}

static void show_total(struct text *text, const struct host_summary *host, bool with_tables)
{
	const struct total *total = host->total;
	struct sample sample = { .run = total->run,
				 .record = totals_open(&text->summary.totals, host->total),
				 .group_size = host->group_size,
				 .host = total->host };
	/* Another tool's tables, with no time of day, say more than our few figures of them. */
	bool tables_lead = with_tables && total->has_other_tools && !total->sum.record.start_ms;

	if (total->sum.record_count) {
		add_heading(text->out, "Total", &sample);
		if (host->group_size)
			buffer_printf(text->out, ", %zu host%s, mean of %zu run%s",
				      host->group_size, host->group_size == 1 ? "" : "s",
				      host->group_runs.count,
				      host->group_runs.count == 1 ? "" : "s");
		else
			buffer_printf(text->out, ", %llu record%s",
				      (unsigned long long)total->sum.record_count,
				      total->sum.record_count == 1 ? "" : "s");
		add_alarms(text, sample.record);
		sample = figure_rows_add(text->report->figures, &sample);
		if (tables_lead)
			add_tables(text, &sample);
		if (!has_chosen_metrics(text))
			summary_format_host(host, text->columns_max < SUMMARY_WIDTH, text->out);
		list_blocks(text, &sample);
		if (with_tables && !tables_lead)
			add_tables(text, &sample);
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

static void show_summary(struct text *text)
{
	struct index *hosts = &text->summary.hosts;
	bool shows_job;

	summary_settle(&text->summary);
	shows_job = text->report->selection->job && !has_chosen_metrics(text) &&
		    job_text_tables(&text->summary.totals, &text->evidence, text->out);
	if (shows_job)
		buffer_add(
			text->out,
			"The whole of its nodes meanwhile, other jobs included; traffic belongs to no job\n");
	if (has_chosen_metrics(text) || !summary_compare_hosts(&text->summary, text->out))
		for (size_t i = 0; i < hosts->count; i++)
			show_total(text, hosts->entries[i]->item,
				   !text->interval_count && !shows_job);
	if (!shows_job && !has_chosen_metrics(text))
		job_text_list(&text->summary.totals, text->out);
	text->has_summary = true;
}

static bool wants_again(void *state)
{
	struct text *text = state;
	bool has_deferred = defers_intervals(text) && text->interval_count;

	show_summary(text);
	output_flush(text->report->out);
	return has_deferred;
}

static void end(void *state)
{
	struct text *text = state;

	summary_free(&text->summary);
	job_evidence_free(&text->evidence);
	column_cache_free(&text->columns);
	tables_free(&text->tables);
	free(text);
}

const struct format text_format = {
	.name = "text",
	.sums_itself = true,
	.makes_figures = true,
	.begin = begin,
	.take = take,
	.only_sums = only_sums,
	.join = join,
	.wants_again = wants_again,
	.end = end,
};
