#include "report/compare/match.h"

#include <math.h>
#include <stdlib.h>

#include "lib/base/alloc.h"
#include "report/compare/pairing.h"
#include "report/compare/uncertainty.h"

static bool is_selected(const struct selection *selection, const struct entry *entry)
{
	AUTO_FREE char *metric = entry ? span_dup(entry->metric) : NULL;

	if (!metric || selection_has_metric(selection, metric))
		return metric;
	/* A sum also goes by its first part. */
	*strchrnul(metric, '+') = '\0';
	return entry->is_field && selection_has_metric(selection, metric);
}

static void add_pair(struct matching *matching, const struct selection *selection,
		     const struct entry *a, const struct entry *b)
{
	struct pair pair = { .sides = { a, b }, .position = matching->count };

	if ((!a || a->is_derived) && (!b || b->is_derived))
		return;
	if (selection->metrics.count && !is_selected(selection, a) && !is_selected(selection, b))
		return;
	if (a && b) {
		long double base = fabsl(entry_number(a));

		/* A metric has only the digits of a double. */
		pair.difference = a->is_field && b->is_field ?
					  entry_number(b) - entry_number(a) :
					  (double)entry_number(b) - (double)entry_number(a);
		if (pair.difference != 0)
			pair.percent = base > 0 ? (double)(100 * pair.difference / base) :
						  copysign(INFINITY, (double)pair.difference);
		pair.uncertainty = a->uncertainty + b->uncertainty;
		pair.weight = fmax((double)fabsl(pair.difference) - pair.uncertainty, 0);
		if (pair.weight > 0)
			pair.sure_percent = pair.uncertainty > 0 ?
						    (double)(100 * pair.weight / base) :
						    fabs(pair.percent);
		matching->has_uncertainty |= pair.uncertainty > 0;
		matching->common_count++;
	}
	*ARRAY_APPEND(matching->pairs, matching->count, matching->capacity) = pair;
}

/* Below this, a row is too small for its percentage to matter. */
static double least_size(const struct entry *entry)
{
	if (!entry->is_field)
		return strcmp(entry->scope, FIGURE_SCOPE) == 0 ? 10 : 1;
	if (!entry->unit)
		return 100;
	return strcmp(entry->unit, "bytes") == 0 ? 1 << 20 : 1;
}

/* Rows of a kind have the same scope, and the same unit or else metric. */
static double *largest_of_kind(struct index *kinds, struct buffer *key, const struct entry *entry)
{
	buffer_clear(key);
	buffer_printf(key, "%s %d ", entry->scope, entry->since_boot);
	buffer_add_span(key, entry->unit ? span_of(entry->unit) : entry->metric);
	return index_item(kinds, buffer_span(key), sizeof(double));
}

static void weigh(struct matching *matching)
{
	AUTO_BUFFER struct buffer key = { 0 };
	struct index kinds = { 0 };

	for (size_t round = 0; round < 2; round++) {
		for (size_t i = 0; i < matching->count; i++) {
			struct pair *pair = &matching->pairs[i];
			const struct entry *a = pair->sides[0], *b = pair->sides[1];
			double *largest = a && b ? largest_of_kind(&kinds, &key, a) : NULL;

			if (largest && round == 0)
				*largest = fmax(*largest, (double)fmaxl(fabsl(entry_number(a)),
									fabsl(entry_number(b))));
			else if (largest)
				pair->weight /= *largest + least_size(a);
		}
	}
	index_free(&kinds, free);
}

static int compare_pairs(const void *left, const void *right)
{
	const struct pair *a = left, *b = right;
	int order = !a->sides[1] + 2 * !a->sides[0] - !b->sides[1] - 2 * !b->sides[0];

	if (order)
		return order;
	if (a->weight != b->weight)
		return a->weight > b->weight ? -1 : 1;
	return a->position < b->position ? -1 : 1;
}

void matching_make(struct matching *matching, const struct side sides[2])
{
	for (size_t i = 0; i < 2; i++) {
		entries_of_totals(&matching->entries[i], &sides[i], &sides[i].totals);
		entries_set_uncertainty(&matching->entries[i], &sides[i]);
	}
	matching->is_by_host = !sides_have_one_host_each(sides);
	entries_pair(matching->entries, matching->is_by_host);
	for (size_t side = 0; side < 2; side++) {
		for (size_t i = 0; i < matching->entries[side].count; i++) {
			const struct entry *entry = &matching->entries[side].items[i];

			if (side == 0 && state_has_number(entry->state))
				add_pair(matching, sides->selection, entry, entry->partner);
			else if (state_has_number(entry->state) && !entry->partner)
				add_pair(matching, sides->selection, NULL, entry);
		}
	}
	weigh(matching);
	if (matching->count)
		qsort(matching->pairs, matching->count, sizeof(struct pair), compare_pairs);
}

void matching_free(struct matching *matching)
{
	free(matching->entries[0].items);
	free(matching->entries[1].items);
	free(matching->pairs);
}
