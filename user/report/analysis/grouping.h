/* --group-by: the mean of a campaign's runs, by the labels in their paths. */
#pragma once

#include "lib/log/catalog.h"
#include "report/analysis/campaign.h"
#include "report/read/selection.h"

/* Set the members up to `catalog`; all else starts as zero. */
struct grouping {
	const char *keys; /* with commas between them; "host" is a sample's host */
	const char *baseline; /* the group that speed-ups refer to; NULL for the first */
	bool gives_runs; /* a sample for each run, in place of each group's mean */
	const struct selection *selection;
	struct catalog *catalog;
	struct campaign campaign;
	bool told_of_modes, told_of_guess;
};

/* The rows of the scope `campaign` need the records, also if nothing in them is selected. */
void grouping_widen(struct selection *selection);

void grouping_add(struct grouping *grouping, const struct sample *sample);

/*
 * Gives a sample for each group, its name as the host. In a run each host is summed over time, and
 * then the hosts as if they were CPUs. A group's counts and time are the mean over the runs of its
 * cases. Fails, giving none, if no path had one of the keys, or no single group is the baseline.
 */
int grouping_give(struct grouping *grouping, const struct sink *sink, struct error *err);

void grouping_free(struct grouping *grouping);
