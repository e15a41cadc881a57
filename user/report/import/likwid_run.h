/* The groups and regions of one run of LIKWID, as a record for each host. */
#pragma once

#include "report/import/likwid_table.h"
#include "report/read/input.h"

/* A region's block is named GROUP@region. */
#define LIKWID_REGION_MARK '@'

/* Set `input`; all else starts as zero. */
struct likwid_run {
	struct input *input;
	struct run run;
	struct index hosts; /* of struct record */
	struct index names; /* of the blocks */
	size_t value_count;
};

/* Where a row's numbers stand. */
struct likwid_source {
	const struct likwid_table *table; /* NULL if there are none */
	size_t row;
};

/* The block that the tables under one title make. It holds while only their numbers change. */
struct likwid_layout {
	const struct schema *schema;
	const struct likwid_table *columns;
	struct likwid_source values[SCHEMA_FIELDS_MAX];
	struct likwid_source runtime;
	bool counts_kernel;
};

/* `layout` starts as zero. The tables that have rows have the same columns. */
void likwid_lay_out(struct likwid_layout *layout, struct catalog *catalog, const char *block_name,
		    const struct likwid_table tables[LIKWID_TABLE_KINDS]);

/* A name that comes again starts another run, and so does going beyond RECORD_VALUES_MAX. */
void likwid_run_add(struct likwid_run *run, const struct likwid_layout *layout);

/* Gives the records and starts again. */
void likwid_run_give(struct likwid_run *run);

void likwid_run_free(struct likwid_run *run);
