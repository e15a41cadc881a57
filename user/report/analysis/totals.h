/* Samples summed over time, for each host. */
#pragma once

#include "report/analysis/job_attempts.h"
#include "report/analysis/record_sum.h"
#include "report/read/periods.h"
#include "report/read/sample.h"

struct total {
	const char *host;
	const struct run *run; /* the latest */
	struct record_sum sum; /* of its intervals */
	struct job_attempts attempts;
	struct record since_boot; /* the latest such reading; no blocks if there was none */
	struct index jobs; /* how much of each one's life it has, by id */
	struct periods tabled; /* the time of its samples that have `tables` */
	uint32_t run_count;
	uint64_t lost_ms, found_ms; /* as in struct sample */
	uint64_t cpus_key; /* of its last sample */
	const bool *goes_on_unselected; /* likewise */
	bool cpus_differ;
	unsigned modes; /* a bit for each value that its runs' user_only had */
	bool has_other_tools; /* whose files give a group or region at a time */
};

/* All zero is valid. The items of `hosts` are struct total. */
struct totals {
	struct index hosts;
	bool skips_job_cpus; /* they would take jobs times CPUs of memory */
	bool sums_job_cpus; /* into one row for each job */
	/* Among many hosts, only the one that totals_open was last called for has its CPUs' rows.
	 */
	bool packs_cpus;
	struct total *open;
	bool told_of_modes;
};

/* With packs_cpus, call it before a total's blocks are read. Returns their record. */
const struct record *totals_open(struct totals *totals, struct total *total);

/* Takes over the hosts of `part`, of which `totals` has none. */
void totals_join(struct totals *totals, struct totals *part);

/* Returns the total that the sample went into. It never moves. */
struct total *totals_add(struct totals *totals, const struct sample *sample);

/* Call it before the sums are shown. It sorts the hosts, and marks what is partial. */
void totals_settle(struct totals *totals);

/* The counts that cover less than its runs, or than their job's life. */
void total_mark_partial(struct total *total, bool *told_of_modes);

/* An instance whose fields changed has a block for each schema. Each alone is partial. */
void total_mark_split_blocks(struct total *total);

/* What formulas take from the run is unknown where the hosts differ. */
void keep_what_is_common(struct run *common, const struct run *run);

/* Gives each host's intervals as one sample and its reading since boot as another, by name. */
void totals_give(struct totals *totals, const struct sink *sink);

void totals_free(struct totals *totals);
