/* A block as reports show it: a row for each CPU and then one for the node, with their metrics. */
#pragma once

#include "lib/model/block.h"

/* A value or metric that is STATE_ELSEWHERE is not shown. */
struct rows {
	const struct run *run;
	const struct block *block;
	size_t next;
	/* The present row. */
	int cpu;
	uint64_t elapsed_ns;
	const struct value *values;
	struct real metrics[SCHEMA_METRICS_MAX];
	struct value sums[SCHEMA_FIELDS_MAX];
};

void rows_start(struct rows *rows, const struct run *run, const struct block *block);
bool rows_next(struct rows *rows);

/* Makes the node's row the present one. */
void rows_of_node(struct rows *rows, const struct run *run, const struct block *block);

/* The same for a CPU's row, or WHOLE_NODE's. False if the block has none. */
bool rows_of_cpu(struct rows *rows, const struct run *run, const struct block *block, int cpu);

static inline bool rows_are_of_cpus(const struct block *block)
{
	return block->row_count && block->rows[0].cpu != WHOLE_NODE;
}

/* How many of a schema's metrics have rows. */
size_t rows_metric_count(const struct schema *schema);
