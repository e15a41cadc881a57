/*
 * One interval of one node. Sources fill it; the log, the tables and every report format consume
 * it; the readers rebuild it.
 */
#pragma once

#include "lib/model/block.h"

/* What a reader takes. Above 8,192 CPUs with 100 counts each. */
#define RECORD_VALUES_MAX (1 << 20)
#define RECORD_BLOCKS_MAX 32768

struct record {
	uint64_t start_ms; /* Unix time */
	uint64_t end_ms;
	uint64_t elapsed_ns; /* by the monotonic clock */
	struct block *blocks;
	size_t block_count;
	size_t block_capacity;
};

/* Empties the record and keeps its memory, so that refilling it alike allocates nothing. */
void record_clear(struct record *rec);
void record_free(struct record *rec);

/* Adds an empty block. Pointers to earlier blocks become invalid. */
struct block *record_add_block(struct record *rec, const struct schema *schema, const char *name);

/* Adds a block with one row for the whole node, and returns that row's values, all missing. */
struct value *record_add_values(struct record *rec, const struct schema *schema, const char *name,
				uint64_t elapsed_ns);

/* Adds a block of a later interval to the one with its name and an equal schema, or to a new one.
 */
void record_add_later_block(struct record *total, const struct block *later);

/* Extends `total`, which may be empty, by a later record. The schemas must outlive `total`. */
void record_add_later(struct record *total, const struct record *later);

/* Makes `part` a copy with so much of the counts. They are estimates: they may have risen unevenly.
 */
void record_take_share(struct record *part, const struct record *whole, uint64_t share,
		       uint64_t of);
