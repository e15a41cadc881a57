/* Works out the figures of figure_table.c for a record. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/index.h"
#include "lib/model/record.h"
#include "report/analysis/figure_table.h"

/* Sets of figures have a bit for each. */
#define FIGURE_BIT(figure) (UINT64_C(1) << (figure))
#define ALL_FIGURES UINT64_MAX

/* All zero is valid. It keeps its memory from record to record, and their schemas by address. */
struct figures {
	int cpu_limit; /* one more than the record's highest CPU that has a figure */
	uint64_t of_readings; /* the figures met so far that use no count, only readings */
	const struct run *run;
	struct index plans; /* by schema */
	const struct block **blocks;
	struct figure_source *sources;
	size_t source_count, block_capacity, source_capacity;
};

/* Makes this the present record. It must stay as it is while its figures are asked for. */
void figures_open(struct figures *figures, const struct run *run, const struct record *rec);

/*
 * Fills `values` with the `wanted` figures of one CPU, or of WHOLE_NODE. Amounts are divided among
 * `host_count` hosts. STATE_ELSEWHERE is for those not wanted, and those that the record lacks.
 */
void figures_evaluate(const struct figures *figures, uint64_t wanted, int cpu, size_t host_count,
		      struct real values[FIGURES_MAX]);

/* The figure's formula for one block of the present record that is of its fallback_scope. */
struct real figure_of_fallback(struct figures *figures, size_t figure, const struct block *block);

void figures_free(struct figures *figures);

/* Adds "name [unit]", or the name alone. */
void figure_add_title(struct buffer *out, const char *name, const char *unit);

/* Four digits or so; then "~" for an estimate and "*" for a part; "-" for no number. */
void figure_format(struct buffer *out, struct real value);
