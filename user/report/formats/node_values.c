#include "report/formats/node_values.h"

#include "report/analysis/figure_rows.h"

void node_values_walk(struct column_cache *columns, const struct sample *sample,
		      void (*take)(void *context, const struct node_value *value), void *context)
{
	struct rows row;

	for (size_t i = 0; i < sample->record->block_count; i++) {
		const struct block *block = &sample->record->blocks[i];
		const struct scope *traits = block->schema->traits;
		const struct columns *selected = columns_of(columns, block->schema);

		if (!block->row_count ||
		    ((traits->is_workload || traits->is_job_detail || traits->starts_with_job) &&
		     !columns->selection->scopes.count))
			continue;
		rows_of_node(&row, sample->run, block);
		for (size_t j = 0; j < selected->count; j++) {
			const struct column *column = &selected->items[j];
			struct node_value value = { block, column, &row,
						    column_state(column, &row) };

			if (value.state != STATE_ELSEWHERE && !column->is_repeat)
				take(context, &value);
		}
	}
}

void node_value_add_name(struct buffer *out, const struct node_value *value)
{
	const struct block *block = value->block;

	if (strcmp(block->schema->scope, FIGURE_SCOPE) != 0)
		buffer_printf(out, "%s.", block->schema->scope);
	if (block->name[0])
		buffer_printf(out, "%s.", block->name);
	buffer_add(out, value->column->name);
}
