#include "lib/model/run.h"

#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/model/layers.h"

void run_clear(struct run *run)
{
	for (size_t i = 0; i < run->fact_count; i++) {
		free(run->facts[i].key);
		free(run->facts[i].text);
	}
	for (size_t i = 0; i < run->schema_count; i++)
		schema_free(run->schemas[i]);
	free(run->facts);
	free(run->schemas);
	index_free(&run->layers, free);
	*run = (struct run){ 0 };
}

void run_add_fact(struct run *run, const char *key, const char *text)
{
	run->facts = xreallocarray(run->facts, run->fact_count + 1, sizeof(*run->facts));
	run->facts[run->fact_count++] = (struct fact){ xstrdup(key), xstrdup(text) };
}

const struct schema *run_add_schema(struct run *run, struct schema *schema)
{
	const struct schema *latest =
		run_find_schema(run, span_of(schema->scope), schema->name ? schema->name : "");

	if (latest && schema_equal(latest, schema)) {
		schema_free(schema);
		return latest;
	}
	run->schemas = xreallocarray(run->schemas, run->schema_count + 1, sizeof(struct schema *));
	run->schemas[run->schema_count++] = schema;
	return schema;
}

void run_set_lower(struct run *run, const char *scope, const char *name, const char *lower)
{
	AUTO_FREE char *key = xasprintf("%s %s", scope, name);
	struct index_entry *entry = index_entry(&run->layers, span_of(key));

	/* That it lies on nothing goes without saying, unless its name or the log says otherwise.
	 */
	if (lower && !lower[0] && !entry->item && !layers_is_stacked_name(scope, name))
		lower = NULL;
	if (lower && (!entry->item || strcmp(lower, entry->item) != 0))
		run->layer_changes++;
	free(entry->item);
	entry->item = lower ? xstrdup(lower) : NULL;
	if (!entry->item)
		index_remove(&run->layers, span_of(key));
}

const struct schema *run_find_schema(const struct run *run, struct span scope, const char *name)
{
	const struct schema *for_scope = NULL;

	for (size_t i = run->schema_count; i--;) {
		const struct schema *schema = run->schemas[i];

		if (!span_is_any_case(scope, schema->scope))
			continue;
		if (schema->name && strcmp(schema->name, name) == 0)
			return schema;
		if (!schema->name && !for_scope)
			for_scope = schema;
	}
	return for_scope;
}
