#include "report/analysis/figure_rows.h"

#include <stdlib.h>

#include "lib/base/alloc.h"

void figure_rows_init(struct figure_rows *rows, struct selection *selection, bool by_default)
{
	bool is_named = selection->scopes.count;

	*rows = (struct figure_rows){ .selection = selection };
	if (is_named ? !selection_has_scope(selection, FIGURE_SCOPE) :
		       selection->names.count || !(by_default || selection->metrics.count))
		return;
	rows->schema = schema_new(FIGURE_SCOPE, NULL, NULL, 0);
	for (size_t i = 0; i < figure_count; i++) {
		AUTO_BUFFER struct buffer title = { 0 };

		figure_add_title(&title, figure_table[i].name, figure_table[i].unit);
		schema_add_precomputed_metric(rows->schema, buffer_string(&title), NULL);
		/* A script that looks for the metric CPI must not find it twice. */
		if ((is_named || !figure_table[i].metric) &&
		    selection_has_metric(selection, buffer_string(&title)))
			rows->wanted |= FIGURE_BIT(i);
	}
	selection->feeds_figures = rows->wanted;
}

const struct block *figure_rows_of(struct figure_rows *rows, const struct sample *sample)
{
	struct real figures[FIGURES_MAX];
	bool has_any = false;
	struct value *values;

	if (!rows->wanted || sample->since_boot)
		return NULL;
	figures_open(&rows->figures, sample->run, sample->record);
	figures_evaluate(&rows->figures, rows->wanted, WHOLE_NODE, sample->group_size ?: 1,
			 figures);
	block_reset(&rows->block, rows->schema, "");
	values = block_add_row(&rows->block, WHOLE_NODE, sample->record->elapsed_ns);
	for (size_t i = 0; i < figure_count; i++) {
		values[i] = value_of_precomputed(figures[i]);
		has_any |= figures[i].state != STATE_ELSEWHERE;
	}
	return has_any ? &rows->block : NULL;
}

struct sample figure_rows_add(struct figure_rows *rows, const struct sample *sample)
{
	const struct record *rec = sample->record;
	struct record *view = &rows->view;
	struct sample shown = *sample;
	size_t capacity = view->block_capacity;
	struct block *blocks;

	if (!rows->selection->feeds_figures)
		return shown;
	blocks = array_reserve(view->blocks, &capacity, rec->block_count + 1, sizeof(*blocks));
	*view = *rec;
	view->blocks = blocks;
	view->block_capacity = capacity;
	view->block_count = 0;
	for (size_t i = 0; i < rec->block_count; i++)
		if (selection_has_scope(rows->selection, rec->blocks[i].schema->scope))
			blocks[view->block_count++] = rec->blocks[i];
	if (figure_rows_of(rows, sample))
		blocks[view->block_count++] = rows->block;
	shown.record = view;
	return shown;
}

void figure_rows_free(struct figure_rows *rows)
{
	figures_free(&rows->figures);
	block_free(&rows->block);
	schema_free(rows->schema);
	free(rows->view.blocks);
}
