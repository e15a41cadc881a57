/* The counts of one interval or run of perf stat, gathered into a schema and a block. */
#pragma once

#include "lib/base/index.h"
#include "lib/model/block.h"
#include "report/import/perf_line.h"

/* All zero is valid. */
struct perf_counts {
	struct schema *schema; /* NULL until it has a count. To take it over, set NULL */
	struct index events;
	struct index places; /* of size_t: how often an event came for a socket or the like */
	struct perf_count *items;
	size_t count, capacity;
	struct buffer name;
	struct buffer place; /* of the last count */
};

/* Gives the count as it was added, or NULL if there are too many events. */
const struct value *perf_counts_add(struct perf_counts *counts, const struct perf_line *line);

/* True if the line has the first event, for a CPU or a place that is done with it. */
bool perf_counts_start_over(struct perf_counts *counts, const struct perf_line *line);

/* `block` is empty, and has the counts' schema. */
void perf_counts_fill(struct perf_counts *counts, struct block *block);

void perf_counts_clear(struct perf_counts *counts);
void perf_counts_free(struct perf_counts *counts);
