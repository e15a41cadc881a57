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

/*
 * Adds the tables under one title. Those that have rows have the same columns. A name that comes
 * again starts another run, and so does going beyond RECORD_VALUES_MAX.
 */
void likwid_run_add(struct likwid_run *run, const char *name,
		    const struct likwid_table tables[LIKWID_TABLE_KINDS]);

/* Gives the records and starts again. */
void likwid_run_give(struct likwid_run *run);

void likwid_run_free(struct likwid_run *run);
