#include "report/compare/pairing.h"

#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/base/number.h"
#include "report/compare/synonyms.h"
#include "report/import/likwid_run.h"

/* What two rows must share. Each round pairs rows that the stricter ones before it left over. */
enum round {
	SAME_SPELLING, /* of name and metric; the later rounds take an event's synonyms too */
	SAME_GROUP,
	SAME_REGION,
	ONLY_CHOICE,
	ROUNDS,
};

/* Bits by which rows with the same key may differ. The lower the difference, the better a match. */
enum { USER_ONLY = 1, STAND_IN = 2, VARIANTS = 4 };

/* One side's rows that have the same key in a round. */
struct candidates {
	struct entry *first[VARIANTS], *last[VARIANTS]; /* lists of the unpaired ones */
	const struct entry *any;
	bool has_several_names;
};

/* The rows that may match each other: those of one host, scope and CPU, and as a rule one name. */
struct pool {
	struct member {
		struct entry *first, *end;
		size_t side;
	} * rows;
	size_t count, capacity;
};

static bool is_port(const struct entry *entry)
{
	return strcmp(entry->scope, "port") == 0;
}

static const char *region_of(const struct entry *entry)
{
	return strchrnul(entry->name, LIKWID_REGION_MARK);
}

static void add_key_part(struct buffer *key, const char *text)
{
	buffer_add_span(key, (struct span){ text, strlen(text) + 1 });
}

/* Returns the row's variant. */
static unsigned make_key(struct buffer *key, const struct entry *entry, enum round round)
{
	buffer_clear(key);
	buffer_add_char(key, (char)entry->since_boot);
	if (round != ONLY_CHOICE)
		add_key_part(key, round == SAME_REGION ? region_of(entry) : entry->name);
	if (round != SAME_SPELLING && entry->is_event)
		return synonym_add_key(key, entry->metric) * STAND_IN +
		       entry->user_only * USER_ONLY;
	buffer_add_span(key, entry->metric);
	return 0;
}

/* A port known only by its LID may be the other side's port, and a whole run its region. */
static bool is_only_choice(const struct candidates sides[2])
{
	const struct entry *a = sides[0].any, *b = sides[1].any;

	if (!a || !b || sides[0].has_several_names || sides[1].has_several_names)
		return false;
	if (is_port(a))
		return span_starts(span_of(a->name), "lid") || span_starts(span_of(b->name), "lid");
	return !*region_of(a) || !*region_of(b);
}

static bool is_single(const struct entry *entry)
{
	return !entry->partner && state_has_number(entry->state);
}

static void offer(struct candidates *found, unsigned variant, struct entry *entry)
{
	/* Paired rows count here too, or the last of several ports would seem the only one. */
	found->has_several_names |= found->any && strcmp(found->any->name, entry->name) != 0;
	found->any = entry;
	if (entry->partner)
		return;
	*(found->first[variant] ? &found->last[variant]->next_candidate : &found->first[variant]) =
		entry;
	found->last[variant] = entry;
	entry->next_candidate = NULL;
}

static void pair_in_order(struct entry **a, struct entry **b)
{
	for (; *a && *b && is_single(*a) && is_single(*b);
	     *a = (*a)->next_candidate, *b = (*b)->next_candidate) {
		(*a)->partner = *b;
		(*b)->partner = *a;
	}
}

static void play_round(const struct pool *pool, enum round round, struct buffer *key)
{
	unsigned difference_limit = round <= SAME_GROUP ? 1 : VARIANTS;
	struct index by_key = { 0 };

	for (const struct member *row = pool->rows; row < pool->rows + pool->count; row++) {
		for (struct entry *entry = row->first; entry < row->end; entry++) {
			struct candidates *sides;
			unsigned variant;

			if (round != SAME_SPELLING && !state_has_number(entry->state))
				continue;
			variant = make_key(key, entry, round);
			sides = index_item(&by_key, buffer_span(key), 2 * sizeof(*sides));
			if (round == SAME_SPELLING && sides[row->side].any)
				entry_absorb(sides[row->side].first[0], entry);
			else
				offer(&sides[row->side], variant, entry);
		}
	}
	for (size_t i = 0; i < by_key.count; i++) {
		struct candidates *sides = by_key.entries[i]->item;

		if (round == ONLY_CHOICE && !is_only_choice(sides))
			continue;
		for (unsigned difference = 0; difference < difference_limit; difference++)
			for (unsigned a = 0; a < VARIANTS; a++)
				pair_in_order(&sides[0].first[a], &sides[1].first[a ^ difference]);
	}
	index_free(&by_key, free);
}

static bool has_singles_on_both_sides(const struct pool *pool)
{
	bool found[2] = { false, false };

	for (const struct member *row = pool->rows; row < pool->rows + pool->count; row++)
		for (const struct entry *entry = row->first; entry < row->end; entry++)
			found[row->side] |= is_single(entry);
	return found[0] && found[1];
}

static void join_pool(struct index *pools, struct buffer *key, struct member row, bool is_by_host)
{
	const struct entry *entry = row.first;
	struct pool *pool;

	buffer_clear(key);
	add_key_part(key, is_by_host ? entry->host : "");
	add_key_part(key, entry->scope);
	add_key_part(key, entry->is_event || is_port(entry) ? "" : entry->name);
	buffer_add_u64(key, (uint64_t)entry->cpu + 1);
	pool = index_item(pools, buffer_span(key), sizeof(*pool));
	*ARRAY_APPEND(pool->rows, pool->count, pool->capacity) = row;
}

static void free_pool(void *item)
{
	free(((struct pool *)item)->rows);
	free(item);
}

void entries_pair(struct entries sides[2], bool is_by_host)
{
	AUTO_BUFFER struct buffer key = { 0 };
	struct index pools = { 0 };

	for (size_t side = 0; side < 2; side++) {
		struct entry *items = sides[side].items;

		for (size_t first = 0, end = 1; first < sides[side].count; first = end++) {
			while (end < sides[side].count && !items[end].starts_row)
				end++;
			join_pool(&pools, &key, (struct member){ items + first, items + end, side },
				  is_by_host);
		}
	}
	for (size_t i = 0; i < pools.count; i++) {
		const struct pool *pool = pools.entries[i]->item;

		play_round(pool, SAME_SPELLING, &key);
		/* Only events have synonyms, groups and regions. */
		for (enum round round = pool->rows->first->is_event ? SAME_GROUP : ONLY_CHOICE;
		     round < ROUNDS && has_singles_on_both_sides(pool); round++)
			play_round(pool, round, &key);
	}
	index_free(&pools, free_pool);
}
