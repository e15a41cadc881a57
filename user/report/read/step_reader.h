/* Turns a sample that has fine steps into a sample for each step. */
#pragma once

#include "lib/model/step_walk.h"
#include "report/read/selection.h"

enum steps_wanted { STEPS_NONE, STEPS_ALONE, STEPS_TOO /* each interval, then its steps */ };

/* All zero is valid to free. */
struct step_reader {
	enum steps_wanted wanted;
	struct selection summing; /* only its node_only is set */
	uint64_t from_ms, to_ms; /* a step is given if its middle lies from one up to the other */
	bool failed; /* damaged steps were met, and the user has been told */

	/* The rest is private. */
	struct filter filter;
	struct steps steps;
	struct step_walk walk;
	uint64_t wall_offset_ns;
	size_t *given; /* by series: how many of its own steps */
	size_t given_capacity;
};

/* Gives the sink what is wanted of a sample whose CPUs' rows have not been summed. */
void step_reader_give(struct step_reader *reader, const struct sample *sample,
		      const struct sink *sink);
void step_reader_free(struct step_reader *reader);

/*
 * The rows of a step's sample are all of one time. This gives the steps as the CPUs took them, each
 * with its own times: those of one block that end with the present step, and then the node's.
 */
struct own_steps {
	int cpu;
	uint64_t start_us, end_us; /* Unix time */
	uint64_t elapsed_ns;
	struct value values[SCHEMA_FIELDS_MAX]; /* not set for WHOLE_NODE */

	/* The rest is private. */
	struct step_reader *reader;
	size_t first_series, next_series, end_series;
};

/* False if the block is not one of the step's own, as the figures are not. Once for each block. */
bool own_steps_start(struct own_steps *own, const struct sample *step, const struct block *block);

/* After the last CPU's comes WHOLE_NODE's. */
void own_steps_next(struct own_steps *own);
