#include "report/compare/print.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "lib/base/alloc.h"
#include "lib/base/number.h"

#define LIST_WIDTH 100

static void add_number(struct buffer *out, const struct entry *entry, bool is_short)
{
	if (entry->is_field)
		buffer_add_decimal(out, entry->count, entry->decimals);
	else if (is_short)
		buffer_printf(out, "%.7g", entry->number);
	else
		buffer_add_double(out, entry->number);
}

static void add_difference(struct buffer *out, const struct pair *pair, bool is_short)
{
	const struct entry *a = pair->sides[0], *b = pair->sides[1];

	if (a->is_field && b->is_field && a->decimals == b->decimals) {
		buffer_add(out, b->count < a->count ? "-" : "");
		buffer_add_decimal(out, MAX(a->count, b->count) - MIN(a->count, b->count),
				   a->decimals);
	} else if (a->is_field && b->is_field) {
		buffer_printf(out, "%.*Lf", MAX(a->decimals, b->decimals), pair->difference);
	} else {
		buffer_printf(out, "%.*Lg", is_short ? 7 : 15, pair->difference);
	}
}

enum { SCOPE, NAME, CPU, METRIC, VALUE_A, VALUE_B, DIFFERENCE, UNCERTAINTY, PERCENT, TEXT_COLUMNS };

static void add_text(struct buffer *out, struct span text)
{
	AUTO_FREE char *copy = span_dup(text);

	buffer_add_printable(out, copy);
}

static void add_both(struct buffer *out, struct span a, struct span b)
{
	add_text(out, a);
	if (span_equals(a, b))
		return;
	buffer_add(out, " = ");
	add_text(out, b);
}

static void add_scope(struct buffer *out, const struct entry *entry, bool with_host)
{
	if (with_host && entry->host[0]) {
		buffer_add_printable(out, entry->host);
		buffer_add_char(out, ' ');
	}
	buffer_add_printable(out, entry->scope);
	buffer_add(out, entry->since_boot ? " since boot" : "");
}

static void fill_cells(struct buffer *cells, const struct pair *pair, bool with_host)
{
	const struct entry *a = pair->sides[0], *b = pair->sides[1];

	add_scope(&cells[SCOPE], a, with_host);
	add_both(&cells[NAME], span_of(a->name), span_of(b->name));
	if (a->cpu == WHOLE_NODE)
		buffer_add(&cells[CPU], "all");
	else
		buffer_add_u64(&cells[CPU], (uint64_t)a->cpu);
	add_both(&cells[METRIC], a->metric, b->metric);
	for (size_t side = 0; side < 2; side++) {
		buffer_add(&cells[VALUE_A + side], state_mark(pair->sides[side]->state));
		add_number(&cells[VALUE_A + side], pair->sides[side], true);
	}
	add_difference(&cells[DIFFERENCE], pair, true);
	if (pair->uncertainty >= 100)
		buffer_printf(&cells[UNCERTAINTY], "%.0f", pair->uncertainty);
	else if (pair->uncertainty > 0)
		buffer_printf(&cells[UNCERTAINTY], "%.*f",
			      MIN(9, 1 - (int)floor(log10(pair->uncertainty))), pair->uncertainty);
	if (pair->uncertainty > 0 && pair->sure_percent == 0)
		buffer_add(&cells[PERCENT], "agree");
	else if (isfinite(pair->percent))
		buffer_printf(&cells[PERCENT], "%+.2f", pair->percent);
	else
		buffer_add(&cells[PERCENT], "A is 0");
}

/* Moves a line's cells to `all`, each with a NUL after it. */
static void keep_line(struct buffer *cells, size_t *widths, struct buffer *all)
{
	for (size_t i = 0; i < TEXT_COLUMNS; i++) {
		widths[i] = MAX(widths[i], cells[i].length);
		buffer_add_span(all, buffer_span(&cells[i]));
		buffer_add_char(all, '\0');
		buffer_clear(&cells[i]);
	}
}

static void add_padded(struct buffer *out, struct span cell, size_t column, size_t width)
{
	if (!width && column == UNCERTAINTY)
		return;
	buffer_add_repeated(out, ' ',
			    (column ? 2 : 0) + (column > METRIC ? width - cell.length : 0));
	buffer_add_span(out, cell);
	buffer_add_repeated(out, ' ', column > METRIC ? 0 : width - cell.length);
}

static void add_table(const struct matching *matching, bool with_host, struct output *out)
{
	static const char *const headings[TEXT_COLUMNS] = {
		"Scope", "Name", "CPU", "Metric", "A", "B", "Difference", "Uncertainty", "Percent"
	};
	struct buffer cells[TEXT_COLUMNS] = { 0 };
	AUTO_BUFFER struct buffer all = { 0 };
	size_t widths[TEXT_COLUMNS] = { 0 }, zeros = 0;

	for (size_t i = 0; i < TEXT_COLUMNS; i++)
		if (i != UNCERTAINTY || matching->has_uncertainty)
			buffer_add(&cells[i], headings[i]);
	keep_line(cells, widths, &all);
	for (size_t i = 0; i < matching->common_count; i++) {
		const struct pair *pair = &matching->pairs[i];

		if (entry_number(pair->sides[0]) == 0 && entry_number(pair->sides[1]) == 0) {
			zeros++;
			continue;
		}
		fill_cells(cells, pair, with_host);
		keep_line(cells, widths, &all);
	}
	for (struct span rest = buffer_span(&all); rest.length; output_spill(out)) {
		for (size_t i = 0; i < TEXT_COLUMNS; i++)
			add_padded(&out->text, span_take_until(&rest, '\0'), i, widths[i]);
		buffer_add_char(&out->text, '\n');
	}
	if (zeros)
		buffer_printf(&out->text, "\n%zu %s 0 on both sides.\n", zeros,
			      zeros == 1 ? "row is" : "rows are");
	for (size_t i = 0; i < TEXT_COLUMNS; i++)
		buffer_free(&cells[i]);
}

static void free_metrics(void *metrics)
{
	index_free(metrics, NULL);
	free(metrics);
}

/* A metric's item is set if the node's row is among those left over. */
static void add_metric_list(struct buffer *out, const struct index_entry *thing)
{
	const struct index *metrics = thing->item;
	size_t line_start = out->length;

	buffer_printf(out, "  %s:", thing->key.data);
	for (size_t i = 0; i < metrics->count; i++) {
		const struct index_entry *metric = metrics->entries[i];

		buffer_add(out, i ? "," : "");
		if (i && out->length - line_start + metric->key.length >= LIST_WIDTH) {
			line_start = out->length;
			buffer_add(out, "\n   ");
		}
		buffer_add_char(out, ' ');
		add_text(out, metric->key);
		buffer_add(out, metric->item ? "" : " (single CPUs)");
	}
	buffer_add_char(out, '\n');
}

static void add_leftovers(const struct matching *matching, size_t side, bool with_host,
			  struct output *out)
{
	AUTO_BUFFER struct buffer label = { 0 };
	struct index things = { 0 };

	for (size_t i = matching->common_count; i < matching->count; i++) {
		const struct entry *entry = matching->pairs[i].sides[side];
		struct index_entry *metric;

		if (!entry)
			continue;
		buffer_clear(&label);
		add_scope(&label, entry, with_host);
		buffer_add(&label, entry->name[0] ? " " : "");
		buffer_add_printable(&label, entry->name);
		metric = index_entry(index_item(&things, buffer_span(&label), sizeof(struct index)),
				     entry->metric);
		if (entry->cpu == WHOLE_NODE)
			metric->item = metric;
	}
	if (things.count)
		buffer_printf(&out->text, "\nOnly in %c:\n", "AB"[side]);
	for (size_t i = 0; i < things.count; i++) {
		add_metric_list(&out->text, things.entries[i]);
		output_spill(out);
	}
	index_free(&things, free_metrics);
}

static void add_row(struct row_writer *row, const struct pair *pair)
{
	const struct entry *a = pair->sides[0], *b = pair->sides[1], *either = a ? a : b;
	AUTO_FREE char *metric = span_dup(either->metric);
	AUTO_FREE char *b_metric = b ? span_dup(b->metric) : NULL;

	row_text(row, either->host[0] || !b ? either->host : b->host);
	row_text(row, either->scope);
	row_text(row, either->name);
	row_decimal(row, either->cpu != WHOLE_NODE, (uint64_t)either->cpu, 0);
	row_text(row, metric);
	if (row_cell(row, a) && a)
		add_number(row->out, a, false);
	if (row_cell(row, b) && b)
		add_number(row->out, b, false);
	if (row_cell(row, a && b) && a && b)
		add_difference(row->out, pair, false);
	row_double(row, a && b ? pair->percent : NAN);
	row_text(row, a ? state_name(a->state) : NULL);
	row_text(row, b ? state_name(b->state) : NULL);
	row_text(row, b ? b->name : NULL);
	row_text(row, b_metric);
	row_cell(row, true);
	buffer_add(row->out, either->since_boot ? "true" : "false");
	row_double(row, a && b ? pair->uncertainty : NAN);
	row_end(row);
}

void compare_print(const struct matching *matching, enum row_format format, struct output *out)
{
	static const char *const columns[] = {
		"host",	    "scope",	  "name",	 "cpu",	    "metric",  "a",
		"b",	    "difference", "percent",	 "a_state", "b_state", "b_name",
		"b_metric", "since_boot", "uncertainty", NULL
	};
	struct row_writer row = { format, columns, &out->text, 0 };

	if (format == ROW_TEXT) {
		add_table(matching, matching->is_by_host, out);
		add_leftovers(matching, 0, matching->is_by_host, out);
		add_leftovers(matching, 1, matching->is_by_host, out);
		return;
	}
	row_heading(&row);
	for (size_t i = 0; i < matching->count; i++) {
		add_row(&row, &matching->pairs[i]);
		output_spill(out);
	}
}
