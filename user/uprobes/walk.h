/* Follows a function's jumps, into the functions that it ends with too, to find its returns. */
#pragma once

#include "uprobes/region.h"

#define WALK_REGIONS_MAX 64

struct return_site {
	uint64_t address, region_start;
};

struct walk {
	uint64_t entry; /* the first instruction that takes a probe */
	struct region regions[WALK_REGIONS_MAX]; /* the function's own comes first */
	size_t region_count;
	struct return_site *returns; /* the caller frees them */
	size_t return_count;
	bool may_leave_unseen; /* by some other way than these returns */
	/* If not 0, the only other way: a computed jump of its own, with the stack as on entry. */
	uint64_t tail_jump;
	bool calls_itself;
};

/* NULL, or why the function's calls cannot be counted exactly. */
const char *walk_function(const struct binary *binary, uint64_t address, struct walk *walk);
