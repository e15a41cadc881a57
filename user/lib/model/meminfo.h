/* The node's memory, from the text of /proc/meminfo. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/model/schema.h"

/* All but the last are in the order of `free`'s columns. */
enum memory_level {
	MEMORY_TOTAL,
	MEMORY_USED,
	MEMORY_FREE,
	MEMORY_SHARED,
	MEMORY_CACHE,
	MEMORY_AVAILABLE,
	SWAP_TOTAL,
	SWAP_USED,
	SWAP_FREE,
	MEMORY_DIRTY,
	MEMORY_LEVELS,
};

extern const struct field memory_level_fields[MEMORY_LEVELS];

/* In bytes. A level whose lines are absent is missing. */
void meminfo_parse(struct span text, struct value levels[MEMORY_LEVELS]);

/* Adds the three lines of procps 3.3's `free -m`; nothing if one of its numbers is missing. */
void meminfo_format_free(const struct value levels[MEMORY_LEVELS], struct buffer *out);
