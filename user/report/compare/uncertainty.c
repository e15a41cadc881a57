#include "report/compare/uncertainty.h"

#include <math.h>
#include <stdlib.h>

#include "lib/base/alloc.h"

static struct span key_of(struct buffer *key, const struct entry *entry)
{
	buffer_clear(key);
	buffer_add_span(key, KEY_OF((uintptr_t)entry->field_name, (uint64_t)entry->cpu,
				    entry->metric.length, entry->since_boot));
	buffer_printf(key, "%s\n%s\n%s", entry->host, entry->name, entry->block_name);
	return buffer_span(key);
}

static double length_of(const struct totals *totals, const char *host)
{
	const struct total *total = index_find(&totals->hosts, span_of(host));

	return total ? (double)total->sum.record.elapsed_ns : 0;
}

/* Where a moved overlap leaves the input, the input is taken to go on as within it. */
static void take_move(struct entry *entry, const struct entry *moved, const struct side *side,
		      const struct totals *totals)
{
	double length = length_of(totals, entry->host);
	long double number = entry_number(moved);

	if (entry->is_summable && length > 0)
		number *= length_of(&side->totals, entry->host) / length;
	entry->uncertainty = fmax(entry->uncertainty, (double)fabsl(number - entry_number(entry)));
}

static void take_share(struct entry *entry, const struct entry *share)
{
	entry->count = share->count;
	entry->decimals = share->decimals + SHARE_DECIMALS;
	entry->number = share->number;
}

void entries_set_uncertainty(struct entries *entries, const struct side *side)
{
	AUTO_BUFFER struct buffer key = { 0 };
	struct entries others = { 0 };
	struct index by_key = { 0 };

	if (!side->rounding.hosts.count && !side->imitated && !side->moved[MOVES / 2].hosts.count)
		return;
	for (size_t i = 0; i < entries->count; i++)
		index_entry(&by_key, key_of(&key, &entries->items[i]))->item = &entries->items[i];
	for (size_t move = 0; move <= MOVES; move++) {
		const struct totals *totals = move < MOVES   ? &side->moved[move] :
					      side->imitated ? &side->shares :
							       &side->rounding;

		others.count = 0;
		entries_of_totals(&others, side, totals);
		for (const struct entry *other = others.items;
		     others.count && other < others.items + others.count; other++) {
			struct entry *entry = index_find(&by_key, key_of(&key, other));

			if (!entry || !state_has_number(other->state))
				continue;
			if (move < MOVES)
				take_move(entry, other, side, totals);
			else if (side->imitated)
				take_share(entry, other);
			else if (!other->is_ratio)
				entry->uncertainty += (double)entry_number(other);
		}
	}
	index_free(&by_key, NULL);
	free(others.items);
}
