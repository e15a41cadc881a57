/* --group-by: sums a campaign's files by the labels in their paths. */
#pragma once

#include "lib/log/catalog.h"
#include "report/read/sample.h"

/* Set `keys` and `catalog`; all else starts as zero. */
struct grouping {
	const char *keys; /* with commas between them; "host" is a sample's host */
	struct catalog *catalog;
	struct index groups; /* of struct totals, by a name such as NN:16-API:POSIX */
	struct index seen_keys; /* all that the paths have */
	char *path; /* the last that `seen_keys` has taken in */
	bool told_of_modes;
};

void grouping_add(struct grouping *grouping, const struct sample *sample);

/*
 * Gives a sample for each group, its name as the host: each host is summed over time, and then the
 * hosts as if they were CPUs. Fails, giving none, if no path had one of the keys.
 */
int grouping_give(struct grouping *grouping, const struct sink *sink, struct error *err);

void grouping_free(struct grouping *grouping);
