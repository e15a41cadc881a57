/* Which of many hosts, cores and intervals stand out from the median of their like. */
#pragma once

#include "report/formats/summary.h"

struct outlier {
	const char *heading; /* as "Worst core" */
	const struct host_summary *host;
	int cpu;
	size_t figure;
	struct real value;
	const struct extreme *interval; /* the host's lowest or highest; NULL for all of its time */
	double median, badness;
};

struct outliers {
	double medians[FIGURES_MAX]; /* of the hosts */
	uint64_t figures; /* those that are more than noise on some host */
	size_t key; /* the first headline among them, by which cores and intervals are judged */
	struct outlier items[FIGURES_MAX + 2];
	size_t count;
};

/* The summary is settled. False unless it has several hosts with figures. */
bool outliers_find(struct outliers *outliers, struct summary *summary);

bool outliers_has_host(const struct outliers *outliers, const struct host_figure *own,
		       size_t figure);

/* By how many percent, rounded, the value is above the hosts' median. NAN if that has no meaning.
 */
double outliers_deviation(const struct outliers *outliers, size_t figure, struct real value);
