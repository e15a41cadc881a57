/* Follows a function's jumps, into the functions that it ends with too, to find all its code. */
#pragma once

#include "trace/uprobes/instruction.h"
#include "trace/uprobes/region.h"

#define WALK_REGIONS_MAX 64

struct walk {
	const struct binary *binary;
	uint64_t start;
	uint64_t entry; /* the first instruction that takes a probe */
	struct region regions[WALK_REGIONS_MAX]; /* the function's own comes first */
	size_t region_count;
	struct instruction *code; /* by address; jumps to the PLT have their final targets */
	size_t code_count, return_count;
	bool has_computed_jump;
	bool jumps_away; /* to code that it cannot follow, as in another file */
};

/* NULL, or why the function's calls cannot be counted exactly. Free the walk in either case. */
const char *walk_function(const struct binary *binary, uint64_t address, struct walk *walk);

/* Each gives NULL if the walk did not come there. */
const struct instruction *walk_instruction_at(const struct walk *walk, uint64_t address);
const struct region *walk_region_around(const struct walk *walk, uint64_t address);

/* The instruction that runs next unless this one jumps, or NULL. */
const struct instruction *walk_next(const struct walk *walk, const struct instruction *instruction);

void walk_free(struct walk *walk);
