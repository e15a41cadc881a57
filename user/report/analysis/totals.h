/* Samples summed over time, for each host. */
#pragma once

#include "report/analysis/record_sum.h"
#include "report/read/sample.h"

struct total {
	const char *host;
	const struct run *run; /* the latest */
	struct record_sum sum; /* of its intervals */
	struct record since_boot; /* the latest such reading; no blocks if there was none */
	unsigned modes; /* a bit for each value that its runs' user_only had */
	bool has_other_tools; /* whose files give a group or region at a time */
	const char *summed_scope;
};

/* All zero is valid. The items of `hosts` are struct total. */
struct totals {
	struct index hosts;
	bool skips_job_cpus; /* they would take jobs times CPUs of memory */
	/* Or NULL. It keeps the node's row alone, for the hosts that come from now on. */
	const char *summed_scope;
	bool told_of_modes;
};

/* Returns the total that the sample went into. It never moves. */
struct total *totals_add(struct totals *totals, const struct sample *sample);

/* Call it before the sums are shown. It sorts the hosts, and marks their partial groups. */
void totals_settle(struct totals *totals);

/* Those that some of the records lack, or that were counted with and without --user. */
void total_mark_partial_groups(struct total *total, bool *told_of_modes);

/* A thing whose fields changed has a block for each schema. Each alone is partial. */
void total_mark_split_things(struct total *total);

/* What formulas take from the run is unknown where the hosts differ. */
void keep_what_is_common(struct run *common, const struct run *run);

/* Gives each host's intervals as one sample and its reading since boot as another, by name. */
void totals_give(struct totals *totals, const struct sink *sink);

void totals_free(struct totals *totals);
