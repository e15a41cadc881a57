#include "report/formats/columns.h"

#include <stdlib.h>

#include "lib/base/alloc.h"

static void add_column(const struct column_cache *cache, const struct schema *schema,
		       struct columns *columns, struct column column)
{
	if (!selection_has_metric(cache->selection, column.name))
		return;
	for (size_t i = 0; i < columns->count; i++)
		column.is_repeat |= strcmp(columns->items[i].name, column.name) == 0;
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

bool column_is_in_doubt(const struct column *column, const struct schema *schema, enum state state)
{
	if (column->is_repeat)
		return false;
	if (state == STATE_MISSING && column->field && !column->field->counter &&
	    schema->traits->needed_field)
		return strcmp(column->name, schema->traits->needed_field) == 0;
	/* Nothing is wrong with a value that has no meaning here, as a ratio over zero. */
	return state != STATE_OK && state != STATE_UNDEFINED && state != STATE_ELSEWHERE;
}
