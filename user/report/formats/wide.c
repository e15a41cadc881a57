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

/* Columns that are added as they turn up. The items of `names` are the present row's cells. */
struct section {
	struct index names;
	struct buffer text;
};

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
	struct section labels, metrics;
	struct buffer name, times, doubts;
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
static struct buffer *cell_of(struct section *section, struct span name)
{
	struct buffer *cell = index_item(&section->names, name, sizeof(*cell));

	if (section->names.count > COLUMNS_MAX) {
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

	buffer_clear(&wide->name);
	node_value_add_name(&wide->name, value);
	cell = cell_of(&wide->metrics, buffer_span(&wide->name));
	if (!state_has_number(value->state))
		return;
	cell->length += column_format(buffer_reserve(cell, NUMBER_MAX), value->column, value->row);
	if (value->state != STATE_OK)
		buffer_printf(&wide->doubts, "%s%s=%s", wide->doubts.length ? "; " : "",
			      buffer_string(&wide->name), state_name(value->state));
}

static void spool(struct wide *wide, const struct buffer *text, size_t column_count)
{
	struct spooled_part part = { column_count, text->length };

	if (fwrite(&part, sizeof(part), 1, wide->spool) != 1 ||
	    (part.bytes && fwrite(text->data, part.bytes, 1, wide->spool) != 1))
		fail_spool();
}

static void spool_section(struct wide *wide, struct section *section)
{
	buffer_clear(&section->text);
	for (size_t i = 0; i < section->names.count; i++) {
		struct buffer *cell = section->names.entries[i]->item;

		buffer_add_char(&section->text, ',');
		buffer_add_span(&section->text, buffer_span(cell));
		buffer_clear(cell);
	}
	spool(wide, &section->text, section->names.count);
}

static void add_decimal(struct buffer *out, uint64_t number, unsigned decimals)
{
	if (number)
		out->length += format_decimal(buffer_reserve(out, NUMBER_MAX), number, decimals);
	buffer_add_char(out, ',');
}

static void write_row(void *context, const struct sample *sample)
{
	struct wide *wide = context;
	struct sample shown = figure_rows_add(wide->report->figures, sample);
	const struct record *rec = sample->record;

	buffer_clear(&wide->times);
	add_decimal(&wide->times, sample->since_boot ? 0 : rec->start_ms, 3);
	add_decimal(&wide->times, rec->end_ms, 3);
	add_decimal(&wide->times, sample->since_boot ? 0 : rec->elapsed_ns, 9);
	quote_csv(&wide->times, sample->host);
	spool(wide, &wide->times, 0);
	for (struct labels labels = { .rest = span_of(wide->path) }; labels_next(&labels);) {
		AUTO_FREE char *value = span_dup(labels.value);

		quote_csv(cell_of(&wide->labels, labels.key), value);
	}
	spool_section(wide, &wide->labels);
	buffer_clear(&wide->doubts);
	node_values_walk(&wide->columns, &shown, take_value, wide);
	spool_section(wide, &wide->metrics);
	buffer_clear(&wide->name);
	buffer_add_char(&wide->name, ',');
	quote_csv(&wide->name, buffer_string(&wide->doubts));
	spool(wide, &wide->name, 0);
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
	struct buffer *labels = &wide->name;

	buffer_clear(labels);
	for (struct labels label = { .rest = span_of(sample->path) }; labels_next(&label);)
		buffer_printf(labels, "%.*s:%.*s/", SPAN_ARG(label.key), SPAN_ARG(label.value));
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

static void add_names(struct buffer *out, const struct section *section)
{
	for (size_t i = 0; i < section->names.count; i++) {
		buffer_add_char(out, ',');
		quote_csv(out, section->names.entries[i]->key.data);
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
	while (unspool(wide, 0) && unspool(wide, wide->labels.names.count) &&
	       unspool(wide, wide->metrics.names.count) && unspool(wide, 0)) {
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
	struct buffer *buffers[] = { &wide->labels.text, &wide->metrics.text, &wide->name,
				     &wide->times, &wide->doubts };

	for (size_t i = 0; i < wide->runs.count; i++)
		close_run(wide, wide->runs.entries[i]->item);
	write_table(wide);
	fclose(wide->spool);
	index_free(&wide->runs, free_run);
	index_free(&wide->labels.names, free_cell);
	index_free(&wide->metrics.names, free_cell);
	for (size_t i = 0; i < ARRAY_SIZE(buffers); i++)
		buffer_free(buffers[i]);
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
