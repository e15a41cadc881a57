/*
 * Finds what one file holds twice, as after `cat run.log run.log.bak`. Times alone cannot tell,
 * as they also repeat when the wall clock steps back.
 */
#pragma once

#include "lib/base/index.h"
#include "report/read/input.h"

/* All zero is valid. */
struct copies {
	struct index stretches; /* by their keys */
	struct stretch *stretch; /* the present one */
	bool is_same_stretch; /* and not another that has the same key */
	bool has_told;
};

/* Starts a stretch of records. Only a copy of it should have the same key. */
void copies_start(struct copies *copies, struct span key);

/* True if the stretch has given this record before; the user is told once. */
bool copies_repeats(struct copies *copies, const struct input *input, uint64_t line_number,
		    const struct sample *sample);

void copies_free(struct copies *copies);
