#include "report/formats/outliers.h"

#include <math.h>
#include <stdlib.h>

#include "lib/base/alloc.h"
#include "report/formats/readable.h"

/* How far from the median is notable: a share of it, and a multiple of the figure's noise. */
struct margin {
	double share, noises;
};

static const struct margin host_margin = { 0.1, 1 };
/* Single cores and intervals scatter much more. findings.js has this margin too. */
static const struct margin part_margin = { 0.5, 10 };

/* The values that are judged against each other, at most one of each host. */
struct peers {
	struct peer {
		struct real value;
		const struct host_summary *host;
		bool is_significant;
	} * items;
	size_t count, capacity;
};

static void add_peer(struct peers *peers, struct peer peer)
{
	if (state_has_number(peer.value.state))
		*ARRAY_APPEND(peers->items, peers->count, peers->capacity) = peer;
}

static int compare_peers(const void *left, const void *right)
{
	const struct peer *a = left, *b = right;

	return (a->value.number > b->value.number) - (a->value.number < b->value.number);
}

/* 0 within the margin. */
static double badness_of(size_t figure, double number, double median, struct margin margin)
{
	double badness = figure_table[figure].is_cost ? number - median : fabs(number - median);

	return badness > fmax(margin.noises * figure_table[figure].noise, margin.share * median) ?
		       badness :
		       0;
}

/* Sorts the peers and gives their median. One that is worse than `worst` takes its place. */
static double judge(struct peers *peers, int cpu, struct margin margin, struct outlier *worst)
{
	struct peer *items = peers->items;
	size_t count = peers->count;
	double median;

	if (!count)
		return 0;
	qsort(items, count, sizeof(*items), compare_peers);
	median = (items[(count - 1) / 2].value.number + items[count / 2].value.number) / 2;
	/* From the top: of two hosts, which are equally far from their median, the higher is named.
	 */
	for (const struct peer *peer = items + count; peer-- > items;) {
		double badness = badness_of(worst->figure, peer->value.number, median, margin);

		if (peer->is_significant && badness > worst->badness * (1 + 1e-9))
			*worst = (struct outlier){ worst->heading, peer->host,	cpu,
						   worst->figure,  peer->value, NULL,
						   median,	   badness };
	}
	return median;
}

static struct outlier judge_hosts(struct outliers *outliers, const struct index *hosts,
				  size_t figure)
{
	struct outlier worst = { "Stands out", .figure = figure };
	struct peers peers = { 0 };

	for (size_t i = 0; i < hosts->count; i++) {
		const struct host_summary *host = hosts->entries[i]->item;

		add_peer(&peers, (struct peer){ host->figures[figure].overall, host,
						host->figures[figure].is_significant });
	}
	outliers->medians[figure] = judge(&peers, WHOLE_NODE, host_margin, &worst);
	if (peers.count &&
	    (peers.items[peers.count - 1].value.number >= figure_table[figure].noise ||
	     figure_table[figure].is_activity))
		outliers->figures |= FIGURE_BIT(figure);
	free(peers.items);
	return worst;
}

/* Against the same core of the other hosts: where jobs are pinned, a node's cores are not alike. */
static struct outlier judge_cores(struct summary *summary, size_t figure)
{
	struct outlier worst = { "Worst core", .figure = figure };
	uint64_t wanted = FIGURE_BIT(figure);
	AUTO_FREE struct peers *cores = NULL;
	struct real values[FIGURES_MAX];
	size_t capacity = 0;

	for (size_t i = 0; i < figure_count; i++)
		wanted |= figure_table[i].is_activity ? FIGURE_BIT(i) : 0;
	for (size_t i = 0; i < summary->hosts.count; i++) {
		const struct host_summary *host = summary->hosts.entries[i]->item;

		summary_open(summary, host);
		for (int cpu = 0; cpu < summary->figures.cpu_limit; cpu++) {
			cores = array_reserve(cores, &capacity, (size_t)cpu + 1, sizeof(*cores));
			figures_evaluate(&summary->figures, wanted, cpu, host->group_size ?: 1,
					 values);
			add_peer(&cores[cpu],
				 (struct peer){ values[figure], host,
						summary_is_significant(figure, values) });
		}
	}
	for (size_t cpu = 0; cpu < capacity; cpu++) {
		judge(&cores[cpu], (int)cpu, part_margin, &worst);
		free(cores[cpu].items);
	}
	return worst;
}

/* Each host's extreme against those of the others, so that a phase which all had is no finding. */
static struct outlier judge_intervals(const struct index *hosts, size_t figure, bool of_highest)
{
	struct outlier worst = { "Worst interval", .figure = figure };
	struct peers peers = { 0 };

	for (size_t i = 0; i < hosts->count; i++) {
		const struct host_summary *host = hosts->entries[i]->item;
		const struct extreme *own = of_highest ? &host->figures[figure].highest :
							 &host->figures[figure].lowest;

		if (own->is_set)
			add_peer(&peers, (struct peer){ own->value, host, own->is_significant });
	}
	judge(&peers, WHOLE_NODE, part_margin, &worst);
	free(peers.items);
	if (!worst.host || (worst.value.number > worst.median) != of_highest)
		return (struct outlier){ 0 };
	worst.interval = of_highest ? &worst.host->figures[figure].highest :
				      &worst.host->figures[figure].lowest;
	return worst;
}

static void keep(struct outliers *outliers, struct outlier outlier)
{
	if (outlier.host)
		outliers->items[outliers->count++] = outlier;
}

bool outliers_find(struct outliers *outliers, struct summary *summary)
{
	struct outlier hosts[FIGURES_MAX], high, low;
	size_t key;

	*outliers = (struct outliers){ 0 };
	for (size_t i = 0; summary->hosts.count > 1 && i < figure_count; i++)
		hosts[i] = judge_hosts(outliers, &summary->hosts, i);
	if (!outliers->figures)
		return false;
	key = outliers->key = (size_t)__builtin_ctzll(outliers->figures & headline_figures() ?:
							      outliers->figures);
	hosts[key].heading = hosts[key].host && hosts[key].host->group_size ? "Worst group" :
									      "Worst host";
	high = judge_intervals(&summary->hosts, key, true);
	low = judge_intervals(&summary->hosts, key, false);
	keep(outliers, hosts[key]);
	keep(outliers, judge_cores(summary, key));
	keep(outliers, low.badness > high.badness ? low : high);
	for (size_t i = 0; i < figure_count; i++)
		if (i != key)
			keep(outliers, hosts[i]);
	return true;
}

bool outliers_has_host(const struct outliers *outliers, const struct host_figure *own,
		       size_t figure)
{
	return own->is_significant &&
	       badness_of(figure, own->overall.number, outliers->medians[figure], host_margin) > 0;
}

double outliers_deviation(const struct outliers *outliers, size_t figure, struct real value)
{
	double median = outliers->medians[figure];

	/* Adding 0 turns -0 into 0. */
	return state_has_number(value.state) && median > 0 ?
		       round(100 * (value.number / median - 1)) + 0.0 :
		       NAN;
}
