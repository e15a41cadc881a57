/* A record that sums others, with its blocks found fast: over a year there may be very many jobs.
 */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/index.h"
#include "lib/model/record.h"

/* What is known of each block of the sum. */
struct share {
	uint64_t record_count; /* that had it */
	uint64_t last_record; /* of those, counted from 1 among all */
	uint32_t run_count, last_run; /* likewise for runs, if the caller counts them */
	uint32_t twin; /* 1 + the position of the next with its scope and name; or 0 */
	bool has_cpu_rows;
};

/* All zero is valid. */
struct record_sum {
	struct record record;
	uint64_t record_count;
	struct share *shares;
	size_t share_capacity;
	struct index positions; /* by scope and name: 1 + the position of the first such block */
	struct buffer key;
	struct block widened;
	size_t likely; /* records list their blocks in much the same order */
	unsigned char *packed_rows; /* see record_sum_pack */
	bool has_packed_copy; /* reset it when a CPU's row changes */
	bool is_packed;
};

/*
 * The block to add `*like` to. It is made, with no rows, if need be. If it has more fields, `*like`
 * is set to a copy that has them too, which lasts until the next call.
 */
struct block *record_sum_block(struct record_sum *sum, const struct block **like);

/* Counts a record whose blocks have been added, and takes in its times. */
void record_sum_extend(struct record_sum *sum, const struct record *rec);

/*
 * Keeps the rows of CPUs in a quarter of the memory, but for those of jobs. Their blocks have no
 * rows until record_sum_unpack.
 */
void record_sum_pack(struct record_sum *sum);
void record_sum_unpack(struct record_sum *sum);

void record_sum_free(struct record_sum *sum);
