/* What the source of traffic has read in a sample, for the source of fine steps. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "traffic_slot.h"

/* Of an interface that has a block of the record to itself. */
struct traffic_reading {
	size_t block;
	unsigned slot;
	uint64_t start_ns;
	const struct traffic_slot *totals; /* by CPU, at the block's end */
};

struct traffic_readings {
	int map_fd; /* of the programs' slots */
	unsigned slot_limit; /* no slot from here on has been used */
	size_t count;
	struct traffic_reading items[TRAFFIC_INTERFACES_MAX];
};
