#include "lib/log/catalog.h"

#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/base/threads.h"
#include "lib/log/encode.h"

/* NULL and "" differ. */
static void add_text(struct buffer *key, const char *text)
{
	buffer_add_char(key, text ? '+' : '-');
	buffer_add(key, text ?: "");
	buffer_add_char(key, '\0');
}

/* The same for schemas that schema_equal takes for the same. */
static void make_key(struct buffer *key, const struct schema *schema)
{
	add_text(key, schema->scope);
	add_text(key, schema->name);
	for (size_t i = 0; i < schema->field_count; i++) {
		const struct field *field = &schema->fields[i];

		buffer_add_char(key, (char)field->kind);
		buffer_add_char(key, (char)field->decimals);
		buffer_add_char(key, (char)field->across);
		add_text(key, field->name);
		add_text(key, field->unit);
		add_text(key, field->at_most);
		add_text(key, field->counter);
		add_text(key, field->encoding);
	}
	for (size_t i = 0; i < schema->metric_count; i++) {
		add_text(key, schema->metrics[i].name);
		add_text(key, schema->metrics[i].text);
	}
}

const struct schema *catalog_keep_schema(struct catalog *catalog, struct schema *schema)
{
	AUTO_BUFFER struct buffer key = { 0 };
	struct index_entry *entry;

	make_key(&key, schema);
	LOCK_BLOCK(&catalog->mutex);
	entry = index_entry(&catalog->schemas, buffer_span(&key));
	if (entry->item) {
		schema_free(schema);
	} else {
		schema_complete(schema);
		entry->item = schema;
	}
	return entry->item;
}

const struct schema *catalog_find_described(struct catalog *catalog, struct span lines)
{
	LOCK_BLOCK(&catalog->mutex);
	return index_find(&catalog->descriptions, lines);
}

void catalog_note_described(struct catalog *catalog, struct span lines, const struct schema *kept)
{
	LOCK_BLOCK(&catalog->mutex);
	index_entry(&catalog->descriptions, lines)->item = (void *)kept;
}

const struct schema *catalog_keep_fields(struct catalog *catalog, const char *scope,
					 const struct field *fields, size_t count)
{
	struct span key = KEY_OF((uintptr_t)scope, (uintptr_t)fields, count);
	const struct schema *kept = catalog_find_described(catalog, key);

	if (!kept) {
		kept = catalog_keep_schema(catalog, schema_new(scope, NULL, fields, count));
		catalog_note_described(catalog, key, kept);
	}
	return kept;
}

const struct run *catalog_keep_run(struct catalog *catalog, const struct run *run)
{
	AUTO_BUFFER struct buffer header = { 0 };
	struct run bare = *run, *copy;
	struct index_entry *entry;

	bare.schemas = NULL;
	bare.schema_count = 0;
	/* Two runs are the same if a log's header would describe them in the same words. */
	encode_header(&bare, &(struct snapshot){ 0 }, &header);
	LOCK_BLOCK(&catalog->mutex);
	entry = index_entry(&catalog->runs, buffer_span(&header));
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

const char *catalog_keep_text(struct catalog *catalog, const char *text)
{
	LOCK_BLOCK(&catalog->mutex);
	return index_entry(&catalog->texts, span_of(text))->key.data;
}

bool catalog_is_news(struct catalog *catalog, struct span text)
{
	LOCK_BLOCK(&catalog->mutex);
	struct index_entry *entry = index_entry(&catalog->texts, text);
	bool is_news = !entry->item;

	entry->item = catalog;
	return is_news;
}

bool *catalog_new_flag(struct catalog *catalog)
{
	LOCK_BLOCK(&catalog->mutex);
	return index_item(&catalog->flags, KEY_OF(catalog->flags.count), sizeof(bool));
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
	index_free(&catalog->descriptions, NULL);
	index_free(&catalog->runs, free_run);
	index_free(&catalog->texts, NULL);
	index_free(&catalog->flags, free);
}
