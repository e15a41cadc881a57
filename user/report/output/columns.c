#include "report/output/columns.h"

#include <stdlib.h>

#include "base/alloc.h"

static void add_column(const struct column_cache *cache, const struct schema *schema,
		       struct columns *columns, struct column column)
{
	if (!selection_has_metric(cache->selection, column.name))
		return;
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
			   (struct column){ &schema->fields[i], i, schema->fields[i].name, { 0 } });
	for (size_t i = 0; i < rows_metric_count(schema); i++)
		add_column(cache, schema, entry->item,
			   (struct column){ NULL, i, schema->metrics[i].name, { 0 } });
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
