#include "report/compare/repeats.h"

#include <math.h>
#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/base/directory.h"
#include "lib/base/scatter.h"
#include "lib/log/box.h"
#include "report/analysis/grouping.h"
#include "report/formats/node_values.h"
#include "report/formats/output.h"
#include "report/read/labels.h"
#include "report/read/stream.h"

#define TIME_ROW "Time [s]"

/* One metric over the runs of both sides. */
struct repeated_row {
	const char *name;
	struct scatter sides[2];
	bool is_figure;
	double percent, margin_percent; /* of A's mean */
	bool is_beyond;
};

struct repeats {
	const struct side *sides; /* unread: they give the paths, the selection and the catalog */
	struct column_cache columns;
	struct index rows; /* by name; the first is the time */
	struct buffer name;
	size_t side, run_counts[2];
};

static bool has_label(const char *path)
{
	return labels_next(&(struct labels){ .rest = span_of(path) });
}

bool repeats_are_likely(const char *path)
{
	AUTO_DIRECTORY struct directory folder = directory_list(NULL, "%s", path);

	for (int i = 0; i < folder.count; i++)
		if (has_label(folder.entries[i]->d_name))
			return true;
	return folder.count && has_label(path);
}

static struct repeated_row *row_named(struct repeats *repeats, struct span name)
{
	struct repeated_row *row = index_item(&repeats->rows, name, sizeof(*row));

	row->name = index_entry(&repeats->rows, name)->key.data;
	return row;
}

/* A partial value would add a scatter that the runs do not have. */
static void take_value(void *context, const struct node_value *value)
{
	struct repeats *repeats = context;
	const struct column *column = value->column;
	struct repeated_row *row;

	if (value->state > STATE_SCALED)
		return;
	buffer_clear(&repeats->name);
	node_value_add_name(&repeats->name, value);
	row = row_named(repeats, buffer_span(&repeats->name));
	row->is_figure = block_has_scope(value->block, FIGURE_SCOPE);
	scatter_add(&row->sides[repeats->side],
		    column->field ? field_number(column->field, value->row->values[column->index]) :
				    value->row->metrics[column->index].number);
}

static void take_run(void *context, const struct sample *sample)
{
	struct repeats *repeats = context;
	struct sample shown = figure_rows_add(repeats->sides->figures, sample);
	struct repeated_row *time = row_named(repeats, span_of(TIME_ROW));

	if (sample->record->elapsed_ns)
		scatter_add(&time->sides[repeats->side], (double)sample->record->elapsed_ns / 1e9);
	node_values_walk(&repeats->columns, &shown, take_value, repeats);
	repeats->run_counts[repeats->side]++;
}

static void add_to_grouping(void *grouping, const struct sample *sample)
{
	grouping_add(grouping, sample);
}

static int read_side(struct repeats *repeats)
{
	const struct side *side = &repeats->sides[repeats->side];
	struct grouping grouping = { .keys = "",
				     .selection = side->selection,
				     .catalog = side->catalog,
				     .gives_runs = true };
	const char *path = side->path;
	struct stream stream = { .paths = { &path, 1 },
				 .selection = side->selection,
				 .catalog = side->catalog,
				 .sink = { .take = add_to_grouping, .context = &grouping } };
	int result = stream_read(&stream);
	struct error unused;

	grouping_give(&grouping, &(struct sink){ .take = take_run, .context = repeats }, &unused);
	grouping_free(&grouping);
	return result;
}

/* False for a row that only one side has, or that is 0 in every run. */
static bool judge(struct repeated_row *row)
{
	const struct scatter *a = &row->sides[0], *b = &row->sides[1];
	double margin = scatter_margin(a, b);

	row->percent = 100 * (b->mean - a->mean) / fabs(a->mean);
	row->margin_percent = 100 * margin / fabs(a->mean);
	row->is_beyond = fabs(b->mean - a->mean) > margin;
	return a->count && b->count && (a->mean || b->mean || a->squares || b->squares);
}

/* What is beyond the scatter comes first, figures before counts, the surest difference first. */
static int compare_rows(const void *left, const void *right)
{
	const struct repeated_row *a = *(struct repeated_row *const *)left;
	const struct repeated_row *b = *(struct repeated_row *const *)right;
	double a_sure = a->is_beyond ? fabs(a->percent) - a->margin_percent : 0;
	double b_sure = b->is_beyond ? fabs(b->percent) - b->margin_percent : 0;

	return (strcmp(b->name, TIME_ROW) == 0) - (strcmp(a->name, TIME_ROW) == 0) ?:
		       b->is_beyond - a->is_beyond				   ?:
		       b->is_figure - a->is_figure				   ?:
		       (a_sure < b_sure) - (a_sure > b_sure)			   ?:
		       strcmp(a->name, b->name);
}

static const char *verdict_of(const struct repeated_row *row)
{
	if (row->sides[0].count < 2 || row->sides[1].count < 2)
		return "too few runs";
	return row->is_beyond ? "beyond scatter" : "within scatter";
}

static void add_cell(struct box *box, double number)
{
	figure_format(&box->text,
		      (struct real){ number, isfinite(number) ? STATE_OK : STATE_UNDEFINED });
	box_end_number(box);
}

static void add_text(const struct repeats *repeats, struct repeated_row *const *rows, size_t count,
		     struct buffer *out)
{
	static const char *const headings[] = { "Row",	  "A mean",	      "A spread",
						"B mean", "B spread",	      "Difference [%]",
						"+/-",	  "The difference is" };
	struct box box = { 0 };

	for (size_t side = 0; side < 2; side++) {
		buffer_printf(out, "%c: ", "AB"[side]);
		buffer_add_printable(out, repeats->sides[side].path);
		buffer_printf(out, ", %zu runs\n", repeats->run_counts[side]);
	}
	buffer_add(
		out,
		"Spread is the standard deviation, and +/- the 95% confidence interval by Welch's test.\n"
		"By chance, one row in 20 is beyond scatter.\n\n");
	box_start(&box, ARRAY_SIZE(headings));
	for (size_t i = 0; i < ARRAY_SIZE(headings); i++)
		box_add_text(&box, headings[i]);
	for (size_t i = 0; i < count; i++) {
		box_add_text(&box, rows[i]->name);
		for (size_t side = 0; side < 2; side++) {
			add_cell(&box, rows[i]->sides[side].mean);
			add_cell(&box, scatter_deviation(&rows[i]->sides[side]));
		}
		add_cell(&box, rows[i]->percent);
		add_cell(&box, rows[i]->margin_percent);
		box_add_text(&box, verdict_of(rows[i]));
	}
	box_draw(&box, out);
	box_free(&box);
	if (count < repeats->rows.count)
		buffer_printf(
			out,
			"%zu more rows are 0 in every run, or have whole values on one side only.\n",
			repeats->rows.count - count);
}

static void add_rows(enum row_format format, struct repeated_row *const *rows, size_t count,
		     struct buffer *out)
{
	static const char *const columns[] = { "row",	   "a_runs",  "a_mean",
					       "a_spread", "b_runs",  "b_mean",
					       "b_spread", "percent", "margin_percent",
					       "verdict",  NULL };
	struct row_writer writer = { format, columns, out, 0 };

	row_heading(&writer);
	for (size_t i = 0; i < count; i++) {
		row_text(&writer, rows[i]->name);
		for (size_t side = 0; side < 2; side++) {
			row_decimal(&writer, true, rows[i]->sides[side].count, 0);
			row_double(&writer, rows[i]->sides[side].mean);
			row_double(&writer, scatter_deviation(&rows[i]->sides[side]));
		}
		row_double(&writer, rows[i]->percent);
		row_double(&writer, rows[i]->margin_percent);
		row_text(&writer, verdict_of(rows[i]));
		row_end(&writer);
	}
}

/* The time is always shown, but a tolerance is for what was selected. */
static bool selects_time(const struct selection *selection)
{
	return !selection->scopes.count && !selection->names.count && !selection->metrics.count;
}

/* Besides the time, and often enough for a scatter. */
static bool have_row_in_common(const struct repeats *repeats)
{
	for (size_t i = 1; i < repeats->rows.count; i++) {
		const struct repeated_row *row = repeats->rows.entries[i]->item;

		if (row->sides[0].count > 1 && row->sides[1].count > 1)
			return true;
	}
	return false;
}

static enum repeats_result print_and_check(const struct repeats *repeats, enum row_format format,
					   double tolerance_percent)
{
	AUTO_FREE struct repeated_row **rows = xcalloc(repeats->rows.count, sizeof(void *));
	struct output out = output_to(NULL);
	size_t count = 0, judged_count = 0, failed_count = 0;

	for (size_t i = 0; i < repeats->rows.count; i++)
		if (judge(repeats->rows.entries[i]->item))
			rows[count++] = repeats->rows.entries[i]->item;
	qsort(rows, count, sizeof(void *), compare_rows);
	if (format == ROW_TEXT)
		add_text(repeats, rows, count, &out.text);
	else
		add_rows(format, rows, count, &out.text);
	output_close(&out);
	for (size_t i = 0; tolerance_percent >= 0 && i < count; i++) {
		if (strcmp(rows[i]->name, TIME_ROW) == 0 &&
		    !selects_time(repeats->sides->selection))
			continue;
		judged_count++;
		failed_count += rows[i]->is_beyond && fabs(rows[i]->percent) > tolerance_percent;
	}
	if (tolerance_percent >= 0 && !failed_count && !have_row_in_common(repeats)) {
		notice("no row but the time has whole values in two runs of each side, so --tolerance has nothing to check; see 'bpfsample report --total --format wide'");
		return REPEATS_FAILED;
	}
	if (!failed_count)
		return REPEATS_DONE;
	notice("%zu of %zu rows differ by more than %g%%, and beyond their scatter", failed_count,
	       judged_count, tolerance_percent);
	return REPEATS_FAILED;
}

enum repeats_result repeats_compare(const struct side sides[2], enum row_format format,
				    double tolerance_percent)
{
	struct repeats repeats = { .sides = sides, .columns.selection = sides->selection };
	enum repeats_result result = REPEATS_TOO_FEW;
	int status = 0;

	for (; repeats.side < 2; repeats.side++)
		status |= read_side(&repeats);
	if (repeats.run_counts[0] > 1 && repeats.run_counts[1] > 1)
		result = print_and_check(&repeats, format, tolerance_percent);
	index_free(&repeats.rows, free);
	column_cache_free(&repeats.columns);
	buffer_free(&repeats.name);
	return status < 0 && result == REPEATS_DONE ? REPEATS_FAILED : result;
}
