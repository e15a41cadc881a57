/* LIKWID-style tables: a view of a record's counter groups, and of its traffic. */
#pragma once

#include "lib/log/box.h"
#include "lib/model/record.h"

/* Working memory, kept from one record to the next. All zero is valid. */
struct tables {
	struct box per_cpu;
	struct box stat;
	int *cpus; /* the columns */
	size_t cpu_count;
	size_t cpu_capacity;
	struct real *metrics; /* of one block, row by row */
	size_t metric_capacity;
};

/* True for the blocks that the tables are made from. */
bool tables_show(const struct block *block);

void tables_add(struct tables *tables, const struct run *run, const struct record *rec,
		struct buffer *out);
void tables_free(struct tables *tables);
