#include "report/compare/match.h"

#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/number.h"
#include "report/compare/synonyms.h"
#include "report/input/likwid_run.h"
#include "report/input/perf_name.h"
#include "report/rows.h"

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

static bool is_counter(const struct figure *figure)
{
	return strcmp(figure->scope, "counter") == 0;
}

static bool is_port(const struct figure *figure)
{
	return strcmp(figure->scope, "port") == 0;
}

static const char *region_of(const struct figure *figure)
{
	return strchrnul(figure->name, LIKWID_REGION_MARK);
}

static void make_key(struct buffer *key, const struct figure *figure, const struct round *round,
		     bool any_host)
{
	AUTO_FREE char *metric = span_dup(figure->metric);
	const char *name = figure->name;

	if (round->name == NAME_ANY && (is_counter(figure) || is_port(figure)))
		name = "";
	else if (round->name == NAME_OF_REGION && is_counter(figure))
		name = region_of(figure);
	buffer_clear(key);
	buffer_printf(key, "%s\n%s\n%s\n%d %d %d\n", any_host ? "" : figure->host, figure->scope,
		      name, figure->cpu, figure->since_boot, !round->any_mode && figure->user_only);
	if (round->metric == METRIC_SAME || !is_counter(figure))
		buffer_add(key, metric);
	else
		synonym_add_key(key, metric, round->metric == METRIC_CLOSE);
}

/* A row comes twice from an event on several counters, or from runs whose groups differ. */
static void add_figure(struct index *figures, struct figure added)
{
	AUTO_BUFFER struct buffer key = { 0 };
	struct index_entry *entry;
	struct figure *figure;

	if (added.state == STATE_ELSEWHERE)
		return;
	make_key(&key, &added, &rounds[0], false);
	entry = index_entry(figures, buffer_span(&key));
	figure = entry->item;
	if (!figure) {
		entry->item = memcpy(xcalloc(1, sizeof(added)), &added, sizeof(added));
	} else if (figure->is_summable && added.is_summable && figure->decimals == added.decimals) {
		struct value sum = value_sum((struct value){ figure->count, figure->state },
					     (struct value){ added.count, added.state });

		figure->count = sum.count;
		figure->state = sum.state;
	} else {
		figure->state = STATE_UNDEFINED;
	}
}

/* EVENT:COUNTER stands for one of a socket's like units, which other tools add up. */
static struct span name_without_counter(const struct field *field)
{
	struct span name = span_of(field->name);
	size_t suffix = field->counter ? strlen(field->counter) + 1 : 0;

	if (suffix && name.length > suffix && name.data[name.length - suffix] == ':' &&
	    span_is(span_after(name, name.length - suffix + 1), field->counter))
		name.length -= suffix;
	return name;
}

static void add_row(struct index *figures, const struct rows *row, const char *host,
		    bool since_boot)
{
	const struct block *block = row->block;
	const struct schema *schema = block->schema;
	struct figure common = { .host = host,
				 .scope = schema->scope,
				 .name = block->name,
				 .cpu = row->cpu,
				 .since_boot = since_boot };

	common.user_only = row->run->user_only && is_counter(&common);
	if (row->cpu == WHOLE_NODE && block->row_count && block->rows->cpu != WHOLE_NODE)
		common.cpu_count = block->row_count;
	for (size_t i = 0; i < schema->field_count; i++) {
		const struct field *field = &schema->fields[i];
		struct figure figure = common;

		figure.metric = name_without_counter(field);
		figure.user_only |= is_counter(&figure) && perf_name_parse(figure.metric).user_only;
		figure.is_field = true;
		figure.is_summable = field->kind == FIELD_COUNT;
		figure.since_boot &= figure.is_summable;
		figure.count = row->values[i].count;
		figure.decimals = field->decimals;
		figure.state = row->values[i].state;
		add_figure(figures, figure);
	}
	for (size_t i = 0; i < rows_metric_count(schema); i++) {
		struct figure figure = common;

		figure.metric = span_of(schema->metrics[i].name);
		figure.number = row->metrics[i].number;
		figure.state = row->metrics[i].state;
		add_figure(figures, figure);
	}
}

static void add_record(struct index *figures, const struct total *total, bool since_boot)
{
	const struct record *rec = since_boot ? &total->since_boot : &total->intervals;
	struct rows row;

	for (size_t i = 0; i < rec->block_count; i++)
		for (rows_start(&row, total->run, &rec->blocks[i]); rows_next(&row);)
			add_row(figures, &row, total->host, since_boot);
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

static void pair_up(struct matching *matching, const struct round *round, bool any_host)
{
	AUTO_BUFFER struct buffer key = { 0 };
	struct index by_key = { 0 };

	for (size_t side = 0; side < 2; side++) {
		for (size_t i = 0; i < matching->figures[side].count; i++) {
			struct figure *figure = matching->figures[side].entries[i]->item;
			struct index_entry *entry;
			struct candidates *found;

			/* Of several ports, none may seem the only one because the rest are paired.
			 */
			if ((figure->partner && round->name != NAME_ANY) ||
			    !state_has_number(figure->state))
				continue;
			make_key(&key, figure, round, any_host);
			entry = index_entry(&by_key, buffer_span(&key));
			found = entry->item = entry->item ? entry->item :
							    xcalloc(1, sizeof(*found));
			if (!found->counts[side]++)
				found->first[side] = figure;
		}
	}
	for (size_t i = 0; i < by_key.count; i++) {
		const struct candidates *found = by_key.entries[i]->item;
		struct figure *a = found->first[0], *b = found->first[1];

		if (a && b && !a->partner && !b->partner &&
		    (round->name != NAME_ANY || may_be_same_thing(found))) {
			a->partner = b;
			b->partner = a;
		}
	}
	index_free(&by_key, free);
}

static long double exact_number(const struct figure *figure)
{
	return figure->is_field ? (long double)figure->count / power_of_ten(figure->decimals) :
				  figure->number;
}

static bool is_selected(const struct selection *selection, const struct figure *figure)
{
	AUTO_FREE char *metric = figure ? span_dup(figure->metric) : NULL;

	return metric && selection_has_metric(selection, metric);
}

static void add_pair(struct matching *matching, const struct selection *selection,
		     const struct figure *a, const struct figure *b)
{
	struct pair pair = { .sides = { a, b }, .position = matching->count };

	if (!is_selected(selection, a) && !is_selected(selection, b))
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
	matching->pairs = array_reserve(matching->pairs, &matching->capacity, matching->count + 1,
					sizeof(pair));
	matching->pairs[matching->count++] = pair;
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
	for (size_t side = 0; side < 2; side++) {
		const struct index *hosts = &sides[side].totals.hosts;

		for (size_t i = 0; i < hosts->count; i++) {
			add_record(&matching->figures[side], hosts->entries[i]->item, false);
			add_record(&matching->figures[side], hosts->entries[i]->item, true);
		}
	}
	matching->is_by_host = !sides_have_one_host_each(sides);
	for (size_t i = 0; i < ARRAY_SIZE(rounds); i++)
		pair_up(matching, &rounds[i], !matching->is_by_host);
	for (size_t side = 0; side < 2; side++) {
		for (size_t i = 0; i < matching->figures[side].count; i++) {
			const struct figure *figure = matching->figures[side].entries[i]->item;

			if (side == 0 && state_has_number(figure->state))
				add_pair(matching, sides->selection, figure, figure->partner);
			else if (state_has_number(figure->state) && !figure->partner)
				add_pair(matching, sides->selection, NULL, figure);
		}
	}
	if (matching->count)
		qsort(matching->pairs, matching->count, sizeof(struct pair), compare_pairs);
}

void matching_free(struct matching *matching)
{
	index_free(&matching->figures[0], free);
	index_free(&matching->figures[1], free);
	free(matching->pairs);
}
