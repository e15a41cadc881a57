#include "report/diagnosis/suspects.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "lib/base/alloc.h"

/* Past these, those with little to their name are forgotten. */
#define SUSPECTS_MAX 256

void suspect_clear(struct suspect *suspect)
{
	free(suspect->name);
	free(suspect->job);
	*suspect = (struct suspect){ 0 };
}

void suspect_free(void *item)
{
	suspect_clear(item);
	free(item);
}

static bool is_minor_suspect(void *item, void *least)
{
	if (((struct suspect *)item)->amount > *(double *)least)
		return false;
	suspect_free(item);
	return true;
}

void accuse(struct index *suspects, struct span name, const char *job, uint64_t pid, double amount)
{
	char key[2 * NAME_MAX_BYTES + 2];
	struct suspect *suspect;
	double least = 0;

	if (!(amount > 0))
		return;
	snprintf(key, sizeof(key), "%.*s/%s", SPAN_ARG(name), job ?: "");
	suspect = index_item(suspects, span_of(key), sizeof(*suspect));
	if (!suspect->amount)
		*suspect = (struct suspect){ name.length ? span_dup(name) : NULL,
					     job ? xstrdup(job) : NULL, pid, 0 };
	suspect->pid = suspect->pid == pid ? pid : 0;
	suspect->amount += amount;
	if (suspects->count < SUSPECTS_MAX)
		return;
	for (size_t i = 0; i < suspects->count; i++)
		least += ((struct suspect *)suspects->entries[i]->item)->amount * 2 / SUSPECTS_MAX;
	index_remove_if(suspects, is_minor_suspect, &least);
}

static void accuse_tenant(struct index *suspects, const struct tenant *tenant, double lost_s)
{
	accuse(suspects, tenant->name, tenant->job ? tenant->job->row.block->name : NULL,
	       tenant->pid, lost_s);
}

/* A core's loss goes to those last seen on it, by their time; the rest to unpinned ones. */
void accuse_neighbours(struct index *suspects, const struct node_interval *node,
		       const struct job_interval *job, const struct time_split *split)
{
	double placed_s[TENANTS_MAX] = { 0 }, left_s = 0, left_others_s = 0;
	const struct tenant *roaming = node->roaming.items;

	for (size_t i = 0; i < split->core_count; i++) {
		const struct core_split *core = &split->cores[i];
		const struct tenant *tenants = node->cpus[core->cpu].tenants.items;
		double lost_s = core->lost_s[TIME_NEIGHBOUR], listed_s = 0, whole_s;

		if (!(lost_s > 0))
			continue;
		for (size_t t = 0; t < TENANTS_MAX; t++)
			listed_s += tenants[t].job != job ? tenants[t].cpu_s : 0;
		whole_s = fmax(listed_s, core->others_s);
		for (size_t t = 0; t < TENANTS_MAX; t++) {
			if (tenants[t].job == job || !(tenants[t].cpu_s > 0))
				continue;
			accuse_tenant(suspects, &tenants[t], lost_s * tenants[t].cpu_s / whole_s);
			for (size_t r = 0; r < TENANTS_MAX; r++)
				if (roaming[r].job == tenants[t].job &&
				    span_equals(roaming[r].name, tenants[t].name))
					placed_s[r] += core->others_s * tenants[t].cpu_s / whole_s;
		}
		left_s += lost_s * (1 - listed_s / whole_s);
		left_others_s += core->others_s * (1 - listed_s / whole_s);
	}
	for (size_t r = 0; r < TENANTS_MAX; r++) {
		double elsewhere_s = fmin(roaming[r].cpu_s - placed_s[r], left_others_s);

		/* Only one that was seen on its cores: the others may have kept to their own. */
		if (placed_s[r] > 0)
			accuse_tenant(suspects, &roaming[r],
				      left_s * share_of(elsewhere_s, left_others_s));
	}
}

void choose_suspect(struct suspect *chosen, const struct index *suspects)
{
	const struct suspect *most = NULL;

	for (size_t i = 0; i < suspects->count; i++)
		if (!most || ((struct suspect *)suspects->entries[i]->item)->amount > most->amount)
			most = suspects->entries[i]->item;
	suspect_clear(chosen);
	if (most)
		*chosen = (struct suspect){ most->name ? xstrdup(most->name) : NULL,
					    most->job ? xstrdup(most->job) : NULL, most->pid,
					    most->amount };
}
