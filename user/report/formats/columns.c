#include "report/formats/columns.h"

#include <stdlib.h>

#include "lib/base/alloc.h"
#include "report/analysis/figure_rows.h"

static unsigned doubts_of(const struct schema *schema, const struct column *column)
{
	bool is_figure = strcmp(schema->scope, FIGURE_SCOPE) == 0 && column->index < figure_count;
	const struct scope *scope = is_figure ? scope_find(figure_table[column->index].scope) :
						schema->traits;
	/* Nothing is wrong with a value that has no meaning here, as a ratio over zero. */
	unsigned fine = 1U << STATE_OK | 1U << STATE_UNDEFINED | 1U << STATE_ELSEWHERE;

	if (scope->is_polled)
		fine |= 1U << STATE_SCALED;
	if (column->field && !column->field->counter && scope->needed_field &&
	    strcmp(column->name, scope->needed_field) != 0)
		fine |= 1U << STATE_MISSING;
	return column->is_repeat ? 0 : ~fine;
}

static void add_column(const struct column_cache *cache, const struct schema *schema,
		       struct columns *columns, struct column column)
{
	if (!selection_has_metric(cache->selection, column.name))
		return;
	for (size_t i = 0; i < columns->count; i++)
		column.is_repeat |= strcmp(columns->items[i].name, column.name) == 0;
	column.doubts = doubts_of(schema, &column);
	if (cache->lay_out)
		cache->lay_out(cache->context, schema, &column);
	columns->items[columns->count++] = column;
}

const struct columns *columns_of(struct column_cache *cache, const struct schema *schema)
{
	struct index_entry *entry = index_entry(&cache->schemas, ADDRESS_KEY(schema));
	size_t most = schema->field_count + schema->metric_count;

	if (entry->item)
		return entry->item;
	entry->item = xcalloc(1, sizeof(struct columns) + most * sizeof(struct column));
	for (size_t i = 0; i < schema->field_count; i++)
		add_column(cache, schema, entry->item,
			   (struct column){ .field = &schema->fields[i],
					    .index = i,
					    .name = schema->fields[i].name });
	for (size_t i = 0; i < rows_metric_count(schema); i++)
		add_column(cache, schema, entry->item,
			   (struct column){ .index = i, .name = schema->metrics[i].name });
	return entry->item;
}

static void free_columns(void *item)
{
	struct columns *columns = item;

	for (size_t i = 0; i < columns->count; i++)
		buffer_free(&columns->items[i].label);
	free(columns);
}

void column_cache_free(struct column_cache *cache)
{
	index_free(&cache->schemas, free_columns);
}
