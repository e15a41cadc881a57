/* Samples summed over time, for each host. */
#pragma once

#include "report/index.h"
#include "report/sample.h"

/* Finds the blocks of a sum by schema and name: over a year there may be very many jobs. */
struct record_sum {
	struct record *record;
	struct index positions;
};

/* The sum's block for the same thing as `like`; it is added, with no rows, if need be. */
struct block *record_sum_block(struct record_sum *sum, const struct block *like);

/* Extends the times of `sum` by those of another record. */
void record_sum_extend(struct record *sum, const struct record *rec);

/* Leaves the record to its owner. */
void record_sum_free(struct record_sum *sum);

struct total {
	const char *host;
	const struct run *run; /* the latest */
	struct record intervals;
	struct record_sum sum; /* of `intervals` */
	uint64_t interval_count;
	struct record since_boot; /* the latest such reading; no blocks if there was none */
};

/* All zero is valid. The items of `hosts` are struct total. */
struct totals {
	struct index hosts;
	bool skips_job_cpus; /* they would take jobs times CPUs of memory */
	bool told_of_modes;
};

/* Returns the total that the sample went into. It never moves. */
struct total *totals_add(struct totals *totals, const struct sample *sample);

/* Gives each host's intervals as one sample and its reading since boot as another, by name. */
void totals_give(struct totals *totals, const struct sink *sink);

void totals_free(struct totals *totals);
