/*
 * A record's steps on one time axis, so that a sum over CPUs is of one time. The node's steps end
 * when ticks were due, if any CPU had one about then. A CPU's step that lies across such an end is
 * divided in proportion to time, and its parts are scaled if it is a long one.
 */
#pragma once

#include "lib/model/steps.h"

/* All zero is valid. It keeps its memory from record to record. */
struct step_walk {
	/* The present step. They cover the record's time, and its rows' counts exactly. */
	struct record step; /* only its blocks and its length are set */
	uint64_t start_ns, end_ns;
	bool is_first, is_last;

	/* The rest is private. */
	const struct steps *steps;
	uint64_t step_ns;
	uint64_t earliest_ns, latest_ns; /* at which a step other than the last may end */
	size_t left; /* steps, so that no log can ask for unbounded work */
	size_t *cursors; /* by series: its step that holds the present one's start */
	size_t cursor_capacity;
};

/* `step_ns` is that of `steps`, or longer. */
void step_walk_start(struct step_walk *walk, const struct steps *steps, uint64_t step_ns);
bool step_walk_next(struct step_walk *walk);
void step_walk_free(struct step_walk *walk);

/* The part of a row that the present step has. Rows are read a little before or after a record. */
void step_walk_span(const struct step_walk *walk, const struct series *series, uint64_t *start_ns,
		    uint64_t *end_ns);
