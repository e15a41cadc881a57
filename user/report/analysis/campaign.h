/*
 * Sorts samples by the labels in their paths. A group has the files that agree in the chosen
 * labels, a case those that agree in all, and a run is those of a case's hosts that were sampled
 * together.
 */
#pragma once

#include "lib/base/error.h"
#include "report/analysis/totals.h"

struct campaign_case {
	/* Each has one host, which is open: a run of its sampler, and those that took over from it.
	 */
	struct totals **runs;
	size_t run_count, run_capacity;
	struct index latest; /* each host's run */
	bool has_labels, has_ranks, has_other_tools, cpus_differ;
	/* Once settled. */
	bool has_times; /* which show what hosts ran together */
	bool is_unnamed; /* its files name no host */
};

/* All zero is valid. */
struct campaign {
	struct index groups; /* by a name such as NN:16-API:POSIX; each is an index of its cases */
	struct index seen_keys; /* all that the paths have */
	/* Of the last sample. */
	struct buffer source; /* its path and host */
	struct campaign_case *last_case;
};

/* `keys` has commas between them; "host" is a sample's host. */
void campaign_add(struct campaign *campaign, const char *keys, const struct sample *sample);

/* Fails if no path had one of the keys. */
int campaign_check_keys(const struct campaign *campaign, const char *keys, struct error *err);

/* The position of the one group that has the labels of --baseline. */
int campaign_find_group(const struct campaign *campaign, const char *labels, size_t *position,
			struct error *err);

/* Orders its runs. False if they are taken for the hosts of one run, and may as well be repeats. */
bool campaign_case_settle(struct campaign_case *the_case);

/* How many of a settled case's runs, from `first` on, went together. It sorts those by host. */
size_t campaign_case_take_run(struct campaign_case *the_case, size_t first);

void campaign_free(struct campaign *campaign);
