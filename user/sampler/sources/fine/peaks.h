/* --peaks: of each rate, the node's highest step in an interval. */
#pragma once

#include "lib/model/step_walk.h"

/* All zero is valid to free. */
struct peaks {
	const struct run *run;
	uint64_t step_ns;
	struct peak_row *rows; /* one for each group, and one for all traffic */
	size_t row_count;
	struct step_walk walk;
	const struct block **blocks;
	size_t block_capacity;
};

/* Adds a schema for each of the run's that has steps. `run` must outlive `peaks`. */
void peaks_init(struct peaks *peaks, struct run *run, uint64_t step_ns);
void peaks_free(struct peaks *peaks);

/* Adds a block with the highest steps for each row that has any. `steps` are those of `rec`. */
void peaks_add_blocks(struct peaks *peaks, const struct steps *steps, struct record *rec);
