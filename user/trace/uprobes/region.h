/* Where a piece of code begins and ends: a function, or a part that the compiler moved away. */
#pragma once

#include "trace/uprobes/binary.h"

struct region {
	uint64_t start, end;
};

/* By the unwind table, which stripped files keep, or else by the symbols. False if unknown. */
bool region_around(const struct binary *binary, uint64_t address, struct region *region);
