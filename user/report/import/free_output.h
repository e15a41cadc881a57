/* What free -m prints, as the levels of the `memory` block. */
#pragma once

#include "lib/model/meminfo.h"
#include "lib/model/record.h"

/* free shows no dirty pages. */
#define FREE_LEVELS MEMORY_DIRTY

/* All zero is valid. */
struct free_output {
	struct value levels[FREE_LEVELS];
	bool has_levels;
	bool is_old; /* procps before 3.3.10: other columns follow `shared` */
	bool is_in_other_unit;
};

enum free_line { FREE_OTHER, FREE_WORDS, FREE_NUMBERS };

enum free_line free_output_classify(struct span line);

/* Takes a line that is not FREE_OTHER. Gives NULL, or what is wrong with it. */
const char *free_output_take(struct free_output *output, struct span line);

/* Adds the block, if any levels were taken, and forgets them. */
void free_output_add(struct free_output *output, const struct schema *schema, struct record *rec);
