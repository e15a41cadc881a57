#include "lib/model/record.h"

#include <stdlib.h>

#include "lib/base/alloc.h"

void record_clear(struct record *rec)
{
	rec->start_ms = 0;
	rec->end_ms = 0;
	rec->elapsed_ns = 0;
	rec->block_count = 0;
}

void record_free(struct record *rec)
{
	for (size_t i = 0; i < rec->block_capacity; i++)
		block_free(&rec->blocks[i]);
	free(rec->blocks);
	*rec = (struct record){ 0 };
}

struct block *record_add_block(struct record *rec, const struct schema *schema, const char *name)
{
	struct block *block = ARRAY_APPEND(rec->blocks, rec->block_count, rec->block_capacity);

	block_reset(block, schema, name);
	return block;
}

struct value *record_add_values(struct record *rec, const struct schema *schema, const char *name,
				uint64_t elapsed_ns)
{
	return block_add_row(record_add_block(rec, schema, name), WHOLE_NODE, elapsed_ns);
}

/* Returns the index of the block added to. The search starts at `likely`. */
static size_t add_later_block(struct record *total, const struct block *later, size_t likely)
{
	for (size_t tried = 0; tried < total->block_count; tried++) {
		size_t i = (likely + tried) % total->block_count;
		struct block *block = &total->blocks[i];

		if (strcmp(block->name, later->name) == 0 &&
		    schema_equal(block->schema, later->schema)) {
			block_add_later(block, later);
			return i;
		}
	}
	block_add_later(record_add_block(total, later->schema, later->name), later);
	return total->block_count - 1;
}

void record_add_later_block(struct record *total, const struct block *later)
{
	add_later_block(total, later, 0);
}

void record_add_later(struct record *total, const struct record *later)
{
	size_t next = 0;

	if (!total->end_ms)
		total->start_ms = later->start_ms;
	total->end_ms = later->end_ms;
	total->elapsed_ns += later->elapsed_ns;
	/* Records list their blocks in the same order, so each search ends at its first step. */
	for (size_t i = 0; i < later->block_count; i++)
		next = add_later_block(total, &later->blocks[i], next) + 1;
}

void record_take_share(struct record *part, const struct record *whole, uint64_t share, uint64_t of)
{
	record_clear(part);
	part->start_ms = whole->start_ms;
	part->end_ms = whole->end_ms;
	part->elapsed_ns = count_share(whole->elapsed_ns, share, of);
	for (size_t i = 0; i < whole->block_count; i++) {
		const struct block *from = &whole->blocks[i];
		struct block *block = record_add_block(part, from->schema, from->name);

		block_add_later(block, from);
		block_scale(block, share, of, STATE_SCALED);
	}
}
