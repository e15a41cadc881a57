/* CSV with a column for each label and each metric: a row an interval, a run or a group. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/base/quote.h"
#include "report/analysis/totals.h"
#include "report/formats/format.h"
#include "report/formats/node_values.h"
#include "report/read/labels.h"

/* What spreadsheets take. */
#define COLUMNS_MAX 16384

/* The columns are known only at the end, so rows wait in a file, each behind one of these. */
struct spooled_part {
	size_t column_count, bytes;
};

/* The run of one host that is being summed. */
struct open_run {
	struct totals totals;
	struct buffer path; /* of its first file */
	struct buffer labels;
};

struct wide {
	const struct report *report;
	struct column_cache columns;
	struct index labels,
		metrics; /* the columns so far; their items are the present row's cells */
	struct buffer text, doubts;
	struct index runs; /* by host */
	const char *path; /* of the samples being written */
	FILE *spool;
};

static void __attribute__((noreturn)) fail_spool(void)
{
	notice("cannot keep the rows in a temporary file: %s; free space in /tmp", strerror(errno));
	exit(EXIT_FAILURE);
}

static void *begin(const struct report *report)
{
	struct wide *wide = xcalloc(1, sizeof(*wide));

	wide->report = report;
	wide->columns.selection = report->selection;
	wide->spool = tmpfile();
	if (!wide->spool)
		fail_spool();
	return wide;
}

/* The empty cell of that name. */
static struct buffer *cell_of(struct index *columns, struct span name)
{
	struct buffer *cell = index_item(columns, name, sizeof(*cell));

	if (columns->count > COLUMNS_MAX) {
		notice("--format wide would have over %d columns; choose fewer with --scope, --name or --metric",
		       COLUMNS_MAX);
		exit(EXIT_FAILURE);
	}
	buffer_clear(cell);
	return cell;
}

static void take_value(void *context, const struct node_value *value)
{
	struct wide *wide = context;
	struct buffer *cell;

	buffer_clear(&wide->text);
	node_value_add_name(&wide->text, value);
	cell = cell_of(&wide->metrics, buffer_span(&wide->text));
	if (!state_has_number(value->state))
		return;
	cell->length += column_format(buffer_reserve(cell, NUMBER_MAX), value->column, value->row);
	if (value->state != STATE_OK)
		buffer_printf(&wide->doubts, "%s%s=%s", wide->doubts.length ? "; " : "",
			      buffer_string(&wide->text), state_name(value->state));
}

/* Spools wide->text and the cells of these columns, which may be NULL, and empties them. */
static void spool(struct wide *wide, const struct index *columns)
{
	struct spooled_part part = { columns ? columns->count : 0, 0 };

	for (size_t i = 0; i < part.column_count; i++) {
		buffer_add_char(&wide->text, ',');
		buffer_add_span(&wide->text, buffer_span(columns->entries[i]->item));
		buffer_clear(columns->entries[i]->item);
	}
	part.bytes = wide->text.length;
	if (fwrite(&part, sizeof(part), 1, wide->spool) != 1 ||
	    (part.bytes && fwrite(wide->text.data, part.bytes, 1, wide->spool) != 1))
		fail_spool();
	buffer_clear(&wide->text);
}

static void add_decimal(struct buffer *out, uint64_t number, unsigned decimals)
{
	if (number)
		buffer_add_decimal(out, number, decimals);
	buffer_add_char(out, ',');
}

static void write_row(void *context, const struct sample *sample)
{
	struct wide *wide = context;
	struct sample shown = figure_rows_add(wide->report->figures, sample);
	const struct record *rec = sample->record;

	buffer_clear(&wide->text);
	add_decimal(&wide->text, sample->since_boot ? 0 : rec->start_ms, 3);
	add_decimal(&wide->text, rec->end_ms, 3);
	add_decimal(&wide->text, sample->since_boot ? 0 : rec->elapsed_ns, 9);
	quote_csv(&wide->text, sample->host);

	for (struct labels labels = { .rest = span_of(wide->path) }; labels_next(&labels);) {
		AUTO_FREE char *value = span_dup(labels.value);

		quote_csv(cell_of(&wide->labels, labels.key), value);
	}
	spool(wide, &wide->labels);
	buffer_clear(&wide->doubts);
	node_values_walk(&wide->columns, &shown, take_value, wide);
	buffer_clear(&wide->text);
	spool(wide, &wide->metrics);
	buffer_add_char(&wide->text, ',');
	quote_csv(&wide->text, buffer_string(&wide->doubts));
	spool(wide, NULL);
}

static void close_run(struct wide *wide, struct open_run *run)
{
	wide->path = buffer_string(&run->path);
	totals_give(&run->totals, &(struct sink){ .take = write_row, .context = wide });
	totals_free(&run->totals);
	run->totals = (struct totals){ 0 };
}

/* Labels mark a campaign, whose runs stay apart. Without any, a host has one total. */
static void add_to_run(struct wide *wide, const struct sample *sample)
{
	struct open_run *run = index_item(&wide->runs, span_of(sample->host), sizeof(*run));
	struct buffer *labels = &wide->text;

	buffer_clear(labels);
	labels_name_case(sample->path, NULL, labels);
	if (!span_equals(buffer_span(labels), buffer_span(&run->labels)) ||
	    (labels->length && sample_starts_repeat(sample))) {
		buffer_clear(&run->labels);
		buffer_add_span(&run->labels, buffer_span(labels));
		close_run(wide, run);
		buffer_clear(&run->path);
		buffer_add(&run->path, sample->path);
	}
	totals_add(&run->totals, sample);
}

static void take(void *state, const struct sample *sample)
{
	struct wide *wide = state;

	/* A group's name is made of its labels. */
	wide->path = sample->group_size ? sample->host : sample->path;
	if (wide->report->total && !sample->group_size)
		add_to_run(wide, sample);
	else
		write_row(wide, sample);
}

static void add_names(struct buffer *out, const struct index *columns)
{
	for (size_t i = 0; i < columns->count; i++) {
		buffer_add_char(out, ',');
		quote_csv(out, columns->entries[i]->key.data);
	}
}

/* Adds the next part, with empty cells for the columns that turned up later. False at the end. */
static bool unspool(struct wide *wide, size_t column_count)
{
	struct buffer *out = &wide->report->out->text;
	struct spooled_part part;

	if (fread(&part, sizeof(part), 1, wide->spool) != 1)
		return false;
	out->length += fread(buffer_reserve(out, part.bytes), 1, part.bytes, wide->spool);
	buffer_add_repeated(out, ',', column_count - part.column_count);
	return true;
}

static void write_table(struct wide *wide)
{
	struct output *out = wide->report->out;

	if (fseek(wide->spool, 0, SEEK_SET) < 0)
		fail_spool();
	buffer_add(&out->text, "start,end,time_s,host");
	add_names(&out->text, &wide->labels);
	add_names(&out->text, &wide->metrics);
	buffer_add(&out->text, ",doubts\n");
	while (unspool(wide, wide->labels.count) && unspool(wide, wide->metrics.count) &&
	       unspool(wide, 0)) {
		buffer_add_char(&out->text, '\n');
		output_spill(out);
	}
	if (ferror(wide->spool))
		fail_spool();
}

static void free_cell(void *cell)
{
	buffer_free(cell);
	free(cell);
}

static void free_run(void *item)
{
	struct open_run *run = item;

	buffer_free(&run->path);
	buffer_free(&run->labels);
	free(run);
}

static void end(void *state)
{
	struct wide *wide = state;

	for (size_t i = 0; i < wide->runs.count; i++)
		close_run(wide, wide->runs.entries[i]->item);
	write_table(wide);
	fclose(wide->spool);
	index_free(&wide->runs, free_run);
	index_free(&wide->labels, free_cell);
	index_free(&wide->metrics, free_cell);
	buffer_free(&wide->text);
	buffer_free(&wide->doubts);
	column_cache_free(&wide->columns);
	free(wide);
}

const struct format wide_format = {
	.name = "wide",
	.sums_itself = true,
	.makes_figures = true,
	.begin = begin,
	.take = take,
	.end = end,
};
