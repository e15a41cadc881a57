#include "report/catalog.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "log/encode.h"

/* Two things are the same if a log's header would describe them in the same words. */
static struct index_entry *entry_for(struct index *index, const struct run *run)
{
	AUTO_BUFFER struct buffer header = { 0 };

	encode_header(run, &(struct snapshot){ 0 }, &header);
	return index_entry(index, buffer_span(&header));
}

const struct schema *catalog_keep_schema(struct catalog *catalog, struct schema *schema)
{
	struct index_entry *entry = entry_for(
		&catalog->schemas, &(struct run){ .schemas = &schema, .schema_count = 1 });

	if (entry->item)
		schema_free(schema);
	else
		entry->item = schema;
	return entry->item;
}

const struct run *catalog_keep_run(struct catalog *catalog, const struct run *run)
{
	struct run bare = *run, *copy;
	struct index_entry *entry;

	bare.schemas = NULL;
	bare.schema_count = 0;
	entry = entry_for(&catalog->runs, &bare);
	if (entry->item)
		return entry->item;
	entry->item = copy = xcalloc(1, sizeof(*copy));
	*copy = bare;
	copy->facts = NULL;
	copy->fact_count = 0;
	for (size_t i = 0; i < run->fact_count; i++)
		run_add_fact(copy, run->facts[i].key, run->facts[i].text);
	return copy;
}

static void free_schema(void *schema)
{
	schema_free(schema);
}

static void free_run(void *run)
{
	run_clear(run);
	free(run);
}

void catalog_free(struct catalog *catalog)
{
	index_free(&catalog->schemas, free_schema);
	index_free(&catalog->runs, free_run);
}
