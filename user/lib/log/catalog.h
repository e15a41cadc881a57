/*
 * The one copy of each schema and run that the inputs have described. They stay unchanged until
 * the catalog is freed, so whoever gets a sample may keep them, and compare them by address.
 */
#pragma once

#include <pthread.h>

#include "lib/base/index.h"
#include "lib/model/run.h"

/* All zero is a valid empty catalog. Threads may share it. */
struct catalog {
	pthread_mutex_t mutex;
	struct index schemas;
	struct index descriptions; /* of schemas, by their lines in a header or their table */
	struct index runs;
	struct index texts;
	struct index flags;
};

/* Takes the schema over. Where an equal one is kept, that is returned and this one freed. */
const struct schema *catalog_keep_schema(struct catalog *catalog, struct schema *schema);

/* The schema of a static table of fields, which is built only once. */
const struct schema *catalog_keep_fields(struct catalog *catalog, const char *scope,
					 const struct field *fields, size_t count);

/* Spares decoding the same lines in each header. NULL unless a schema was noted for them. */
const struct schema *catalog_find_described(struct catalog *catalog, struct span lines);
void catalog_note_described(struct catalog *catalog, struct span lines, const struct schema *kept);

/* Gives a lasting copy of the run. The copy lists no schemas: each block points to its own. */
const struct run *catalog_keep_run(struct catalog *catalog, const struct run *run);

/* Gives a lasting copy of the text. */
const char *catalog_keep_text(struct catalog *catalog, const char *text);

/* True at the first call with this text, for what is said once however many files have it. */
bool catalog_is_news(struct catalog *catalog, struct span text);

/* Gives a lasting flag, false at first, for what is learnt of a sample after it was given. */
bool *catalog_new_flag(struct catalog *catalog);

void catalog_free(struct catalog *catalog);
