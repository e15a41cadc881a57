#include "report/compare/pairing.h"

#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/base/number.h"
#include "report/compare/synonyms.h"
#include "report/import/likwid_run.h"

/* What two rows must share. Each round pairs rows that the stricter ones before it left over. */
static const struct round {
	enum { NAME_SAME, NAME_OF_REGION, NAME_ANY } name;
	enum { METRIC_SAME, METRIC_SYNONYM, METRIC_CLOSE } metric;
	bool any_mode;
} rounds[] = {
	{ NAME_SAME, METRIC_SAME, true },	   { NAME_SAME, METRIC_SYNONYM, false },
	{ NAME_OF_REGION, METRIC_SYNONYM, false }, { NAME_OF_REGION, METRIC_SYNONYM, true },
	{ NAME_OF_REGION, METRIC_CLOSE, true },	   { NAME_ANY, METRIC_SYNONYM, true },
	{ NAME_ANY, METRIC_CLOSE, true },
};

/* The unpaired rows that have one key in a round. */
struct candidates {
	struct figure *first[2];
	size_t counts[2];
};

/* The rows that may match each other: those of one host, scope and CPU, and as a rule one name. */
struct pool {
	struct member {
		struct figure *first, *end;
		size_t side;
	} * rows;
	size_t count, capacity;
};

static bool is_port(const struct figure *figure)
{
	return strcmp(figure->scope, "port") == 0;
}

static const char *region_of(const struct figure *figure)
{
	return strchrnul(figure->name, LIKWID_REGION_MARK);
}

static void add_key_part(struct buffer *key, const char *text)
{
	buffer_add_span(key, (struct span){ text, strlen(text) + 1 });
}

static void make_key(struct buffer *key, const struct figure *figure, const struct round *round)
{
	buffer_clear(key);
	buffer_add_char(key,
			(char)(figure->since_boot + 2 * (!round->any_mode && figure->user_only)));
	if (round->name == NAME_OF_REGION && figure->is_event)
		add_key_part(key, region_of(figure));
	else if (round->name != NAME_ANY)
		add_key_part(key, figure->name);
	if (round->metric == METRIC_SAME || !figure->is_event)
		buffer_add_span(key, figure->metric);
	else
		synonym_add_key(key, figure->metric, round->metric == METRIC_CLOSE);
}

/* One name is left open: a port known only by its LID, or a whole run against a region. */
static bool may_be_same_thing(const struct candidates *found)
{
	const struct figure *a = found->first[0], *b = found->first[1];

	if (found->counts[0] != 1 || found->counts[1] != 1)
		return false;
	if (is_port(a))
		return span_starts(span_of(a->name), "lid") || span_starts(span_of(b->name), "lid");
	return !*region_of(a) || !*region_of(b);
}

static void offer(struct index *by_key, struct buffer *key, const struct round *round,
		  struct figure *figure, size_t side)
{
	struct candidates *found;

	/* Of several ports, none may seem the only one because the rest are paired. */
	if (round != rounds &&
	    ((figure->partner && round->name != NAME_ANY) || !state_has_number(figure->state)))
		return;
	make_key(key, figure, round);
	found = index_item(by_key, buffer_span(key), sizeof(*found));
	if (!found->counts[side]++)
		found->first[side] = figure;
	else if (round == rounds)
		figure_absorb(found->first[side], figure);
}

static bool is_single(const struct figure *figure)
{
	return figure && !figure->partner && state_has_number(figure->state);
}

static void play_round(const struct pool *pool, const struct round *round, struct buffer *key)
{
	struct index by_key = { 0 };

	for (const struct member *row = pool->rows; row < pool->rows + pool->count; row++)
		for (struct figure *figure = row->first; figure < row->end; figure++)
			offer(&by_key, key, round, figure, row->side);
	for (size_t i = 0; i < by_key.count; i++) {
		const struct candidates *found = by_key.entries[i]->item;
		struct figure *a = found->first[0], *b = found->first[1];

		if (is_single(a) && is_single(b) &&
		    (round->name != NAME_ANY || may_be_same_thing(found))) {
			a->partner = b;
			b->partner = a;
		}
	}
	index_free(&by_key, free);
}

static bool has_singles_on_both_sides(const struct pool *pool)
{
	bool found[2] = { false, false };

	for (const struct member *row = pool->rows; row < pool->rows + pool->count; row++)
		for (const struct figure *figure = row->first; figure < row->end; figure++)
			found[row->side] |= is_single(figure);
	return found[0] && found[1];
}

static void join_pool(struct index *pools, struct buffer *key, struct member row, bool is_by_host)
{
	const struct figure *figure = row.first;
	struct pool *pool;

	buffer_clear(key);
	add_key_part(key, is_by_host ? figure->host : "");
	add_key_part(key, figure->scope);
	add_key_part(key, figure->is_event || is_port(figure) ? "" : figure->name);
	buffer_add_u64(key, (uint64_t)figure->cpu + 1);
	pool = index_item(pools, buffer_span(key), sizeof(*pool));
	pool->rows = array_reserve(pool->rows, &pool->capacity, pool->count + 1, sizeof(row));
	pool->rows[pool->count++] = row;
}

static void free_pool(void *item)
{
	free(((struct pool *)item)->rows);
	free(item);
}

void figures_pair(struct figures sides[2], bool is_by_host)
{
	AUTO_BUFFER struct buffer key = { 0 };
	struct index pools = { 0 };

	for (size_t side = 0; side < 2; side++) {
		struct figure *items = sides[side].items;

		for (size_t first = 0, end = 1; first < sides[side].count; first = end++) {
			while (end < sides[side].count && !items[end].starts_row)
				end++;
			join_pool(&pools, &key, (struct member){ items + first, items + end, side },
				  is_by_host);
		}
	}
	for (size_t i = 0; i < pools.count; i++) {
		const struct pool *pool = pools.entries[i]->item;
		const struct round *round = rounds;

		do
			play_round(pool, round, &key);
		while (++round < rounds + ARRAY_SIZE(rounds) && has_singles_on_both_sides(pool));
	}
	index_free(&pools, free_pool);
}
