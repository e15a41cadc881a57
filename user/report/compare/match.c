#include "report/compare/match.h"

#include <math.h>
#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/base/number.h"
#include "report/compare/pairing.h"

static long double exact_number(const struct entry *entry)
{
	return entry->is_field ? (long double)entry->count / power_of_ten(entry->decimals) :
				 entry->number;
}

static bool is_selected(const struct selection *selection, const struct entry *entry)
{
	AUTO_FREE char *metric = entry ? span_dup(entry->metric) : NULL;

	return metric && selection_has_metric(selection, metric);
}

static void add_pair(struct matching *matching, const struct selection *selection,
		     const struct entry *a, const struct entry *b)
{
	struct pair pair = { .sides = { a, b }, .position = matching->count };

	if (selection->metrics.count && !is_selected(selection, a) && !is_selected(selection, b))
		return;
	if (a && b) {
		long double base = fabsl(exact_number(a));

		/* A metric has only the digits of a double. */
		pair.difference = a->is_field && b->is_field ?
					  exact_number(b) - exact_number(a) :
					  (double)exact_number(b) - (double)exact_number(a);
		if (pair.difference != 0)
			pair.percent = base > 0 ? (double)(100 * pair.difference / base) :
						  copysign(INFINITY, (double)pair.difference);
		matching->common_count++;
	}
	*ARRAY_APPEND(matching->pairs, matching->count, matching->capacity) = pair;
}

static int compare_pairs(const void *left, const void *right)
{
	const struct pair *a = left, *b = right;
	int order = !a->sides[1] + 2 * !a->sides[0] - !b->sides[1] - 2 * !b->sides[0];

	if (order)
		return order;
	if (fabs(a->percent) != fabs(b->percent))
		return fabs(a->percent) > fabs(b->percent) ? -1 : 1;
	return a->position < b->position ? -1 : 1;
}

void matching_make(struct matching *matching, const struct side sides[2])
{
	entries_of_side(&matching->entries[0], &sides[0]);
	entries_of_side(&matching->entries[1], &sides[1]);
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
	if (matching->count)
		qsort(matching->pairs, matching->count, sizeof(struct pair), compare_pairs);
}

void matching_free(struct matching *matching)
{
	free(matching->entries[0].items);
	free(matching->entries[1].items);
	free(matching->pairs);
}
