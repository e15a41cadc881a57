/* Samples summed over time, for each host. */
#pragma once

#include "report/index.h"
#include "report/sample.h"

struct total {
	const char *host;
	const struct run *run; /* the latest */
	struct record intervals;
	uint64_t interval_count;
	struct record since_boot; /* the latest such reading; no blocks if there was none */
};

/* All zero is valid. The items of `hosts` are struct total. */
struct totals {
	struct index hosts;
};

/* Returns the total that the sample went into. It never moves. */
struct total *totals_add(struct totals *totals, const struct sample *sample);

/* Gives each host's intervals as one sample and its reading since boot as another, by name. */
void totals_give(struct totals *totals, const struct sink *sink);

void totals_free(struct totals *totals);
