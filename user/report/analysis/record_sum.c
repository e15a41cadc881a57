#include "report/analysis/record_sum.h"

#include <endian.h>
#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/model/job.h"
#include "report/read/rows.h"

/* A node's row and CPUs' rows cannot share a block. */
static bool can_take(const struct record_sum *sum, size_t position, const struct block *like)
{
	const struct block *block = &sum->record.blocks[position];

	return block->schema == like->schema &&
	       sum->shares[position].has_cpu_rows == rows_are_of_cpus(like) &&
	       strcmp(block->name, like->name) == 0;
}

/* So that a total runs on across an upgrade that gives a source more fields. */
static bool make_fit(struct record_sum *sum, size_t position, const struct block **like)
{
	struct block *block = &sum->record.blocks[position];

	if (sum->shares[position].has_cpu_rows != rows_are_of_cpus(*like))
		return false;
	if (schema_extends(block->schema, (*like)->schema)) {
		block_widen(&sum->widened, block->schema, *like);
		*like = &sum->widened;
	} else if (schema_extends((*like)->schema, block->schema)) {
		block_widen_in_place(block, (*like)->schema);
	}
	return block->schema == (*like)->schema;
}

static size_t add_block(struct record_sum *sum, const struct block *like)
{
	size_t position = sum->record.block_count;

	record_add_block(&sum->record, like->schema, like->name);
	sum->shares = array_reserve(sum->shares, &sum->share_capacity, position + 1,
				    sizeof(struct share));
	sum->shares[position].has_cpu_rows = rows_are_of_cpus(like);
	return position;
}

static size_t find_or_add(struct record_sum *sum, const struct block **like)
{
	struct index_entry *entry;
	size_t position;

	buffer_clear(&sum->key);
	buffer_add(&sum->key, (*like)->schema->scope);
	buffer_add_char(&sum->key, ' ');
	buffer_add(&sum->key, (*like)->name);
	entry = index_entry(&sum->positions, buffer_span(&sum->key));
	if (!entry->item)
		entry->item = (void *)(add_block(sum, *like) + 1);
	for (position = (size_t)entry->item - 1; !make_fit(sum, position, like);
	     position = sum->shares[position].twin - 1) {
		if (!sum->shares[position].twin) {
			size_t added = add_block(sum, *like);

			sum->shares[position].twin = (uint32_t)added + 1;
		}
	}
	return position;
}

struct block *record_sum_block(struct record_sum *sum, const struct block **like)
{
	size_t position = sum->likely < sum->record.block_count &&
					  can_take(sum, sum->likely, *like) ?
				  sum->likely :
				  find_or_add(sum, like);

	sum->likely = position + 1;
	sum->shares[position].record_count++;
	sum->shares[position].last_record = sum->record_count + 1;
	return &sum->record.blocks[position];
}

void record_sum_extend(struct record_sum *sum, const struct record *rec)
{
	struct record *own = &sum->record;

	/* The wall clock may have stepped back, and some inputs have no time. */
	if (!own->start_ms || (rec->start_ms && rec->start_ms < own->start_ms))
		own->start_ms = rec->start_ms;
	if (rec->end_ms > own->end_ms)
		own->end_ms = rec->end_ms;
	own->elapsed_ns += rec->elapsed_ns;
	sum->record_count++;
	sum->likely = 0;
}

/* A byte with the state and the count's length, then so many bytes of the count. */
static void pack(struct buffer *out, struct value value)
{
	unsigned length = value.count ? 8 - (unsigned)__builtin_clzll(value.count) / 8 : 0;
	uint64_t bytes = htole64(value.count);
	char *at = buffer_reserve(out, 1 + sizeof(bytes));

	*at = (char)(value.state << 4 | length);
	memcpy(at + 1, &bytes, sizeof(bytes));
	out->length += 1 + length;
}

static struct value unpack(const unsigned char **at)
{
	struct value value = { .state = **at >> 4 };
	unsigned length = *(*at)++ & 15;

	for (unsigned i = length; i--;)
		value.count = value.count << 8 | (*at)[i];
	*at += length;
	return value;
}

static bool can_pack(const struct record_sum *sum, size_t position)
{
	return sum->shares[position].has_cpu_rows &&
	       !block_is_of_job(&sum->record.blocks[position]);
}

static void pack_block(struct buffer *out, const struct block *block)
{
	pack(out, value_ok(block->row_count));
	for (size_t row = 0, width = schema_width(block->schema); row < block->row_count; row++) {
		pack(out, value_ok((uint64_t)block->rows[row].cpu));
		pack(out, value_ok(block->rows[row].elapsed_ns));
		for (size_t i = 0; i < width; i++)
			pack(out, block->values[row * width + i]);
	}
}

void record_sum_pack(struct record_sum *sum)
{
	AUTO_BUFFER struct buffer packed = { 0 };

	for (size_t i = 0; !sum->is_packed && i < sum->record.block_count; i++) {
		struct block *block = &sum->record.blocks[i];

		if (!can_pack(sum, i))
			continue;
		if (!sum->has_packed_copy)
			pack_block(&packed, block);
		free(block->rows);
		free(block->values);
		block->rows = NULL;
		block->values = NULL;
		block->row_count = block->row_capacity = block->value_capacity = 0;
	}
	/* A copy of the exact size leaves no holes in the heap. */
	if (packed.length)
		sum->packed_rows = memcpy(xreallocarray(sum->packed_rows, packed.length, 1),
					  packed.data, packed.length);
	sum->is_packed = sum->has_packed_copy = true;
}

void record_sum_unpack(struct record_sum *sum)
{
	const unsigned char *at = sum->packed_rows;

	for (size_t i = 0; sum->is_packed && i < sum->record.block_count; i++) {
		struct block *block = &sum->record.blocks[i];

		for (size_t left = can_pack(sum, i) ? unpack(&at).count : 0; left; left--) {
			int cpu = (int)unpack(&at).count;
			struct value *values = block_add_row(block, cpu, unpack(&at).count);

			for (size_t k = 0, width = schema_width(block->schema); k < width; k++)
				values[k] = unpack(&at);
		}
	}
	sum->is_packed = false;
}

void record_sum_free(struct record_sum *sum)
{
	free(sum->packed_rows);
	record_free(&sum->record);
	index_free(&sum->positions, NULL);
	buffer_free(&sum->key);
	block_free(&sum->widened);
	free(sum->shares);
}
