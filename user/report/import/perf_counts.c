#include "report/import/perf_counts.h"

#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/base/cpuset.h"

#define FRACTION_DECIMALS 6 /* of Joules and MiB */

/* An event as perf names it. One that is counted twice has a field for each time. */
struct event {
	size_t field;
	size_t times;
	struct cpuset cpus; /* those that have a count in that field; the node stands as CPU 0 */
};

struct perf_count {
	int cpu;
	size_t field;
	struct value value;
	uint64_t enabled_ns; /* 0 if unknown */
};

static void name_event(struct buffer *name, const struct perf_line *line)
{
	buffer_clear(name);
	buffer_add_span(name, line->event);
	if (line->cgroup.length)
		buffer_printf(name, ",%.*s", SPAN_ARG(line->cgroup));
	if (line->unit.length)
		buffer_printf(name, " [%.*s]", SPAN_ARG(line->unit));
}

static bool has_counted(const struct event *event, const struct perf_line *line)
{
	return event && !line->place.length && cpuset_has(&event->cpus, (int)line->cpu);
}

static size_t *times_at_place(struct perf_counts *counts, const struct perf_line *line)
{
	AUTO_FREE char *key =
		xasprintf("%.*s %s", SPAN_ARG(line->place), buffer_string(&counts->name));

	return index_item(&counts->places, span_of(key), sizeof(size_t));
}

static unsigned decimals_of(const struct perf_line *line)
{
	return line->unit.length ? FRACTION_DECIMALS : 0;
}

/* NULL if there are too many. */
static struct event *find_event(struct perf_counts *counts, const struct perf_line *line)
{
	size_t times = line->place.length ? ++*times_at_place(counts, line) : 0;
	struct index_entry *entry;
	struct event *event;

	/* Places are summed, but not the two counts of an event that was given twice. */
	if (times > 1)
		buffer_printf(&counts->name, " #%zu", times);
	entry = index_entry(&counts->events, buffer_span(&counts->name));
	event = entry->item;
	if (event && !has_counted(event, line))
		return event;
	if (counts->schema->field_count == SCHEMA_FIELDS_MAX)
		return NULL;
	entry->item = event = event ? event : xcalloc(1, sizeof(*event));
	*event = (struct event){ .field = counts->schema->field_count, .times = event->times + 1 };
	if (event->times > 1)
		buffer_printf(&counts->name, " #%zu", event->times);
	schema_add_field(counts->schema, &(struct field){ .name = buffer_string(&counts->name),
							  .decimals = decimals_of(line) });
	return event;
}

static struct value value_of_line(const struct perf_line *line)
{
	struct value value = value_of_count(line->number, decimals_of(line));

	if (!line->is_counted)
		return value_none(STATE_MISSING);
	if (line->running_percent > 100)
		return value_none(STATE_MISSING);
	if (line->running_percent < 100)
		value.state = state_worse(value.state, STATE_SCALED);
	return value;
}

const struct value *perf_counts_add(struct perf_counts *counts, const struct perf_line *line)
{
	struct perf_count count = { .cpu = line->has_cpu ? (int)line->cpu : WHOLE_NODE,
				    .value = value_of_line(line) };
	struct event *event;

	if (!counts->schema)
		counts->schema = schema_new("counter", "perf", NULL, 0);
	name_event(&counts->name, line);
	event = find_event(counts, line);
	if (!event)
		return NULL;
	cpuset_add(&event->cpus, (int)line->cpu);
	count.field = event->field;
	if (line->has_cpu && line->is_counted && line->running_percent > 0)
		count.enabled_ns =
			value_of_number(line->running_ns * 100 / line->running_percent, 0).count;
	buffer_clear(&counts->place);
	buffer_add_span(&counts->place, line->place);
	*ARRAY_APPEND(counts->items, counts->count, counts->capacity) = count;
	return &counts->items[counts->count - 1].value;
}

bool perf_counts_start_over(struct perf_counts *counts, const struct perf_line *line)
{
	const struct event *event;

	name_event(&counts->name, line);
	event = index_find(&counts->events, buffer_span(&counts->name));
	if (!event || event->field)
		return false;
	if (!line->place.length)
		return has_counted(event, line);
	/* A place's events stand together. */
	return !span_is(line->place, buffer_string(&counts->place)) &&
	       *times_at_place(counts, line);
}

static int compare_cpus(const void *a, const void *b)
{
	return ((const struct perf_count *)a)->cpu - ((const struct perf_count *)b)->cpu;
}

/* A CPU without a line for an event is one that does not count it, as for a socket's. */
void perf_counts_fill(struct perf_counts *counts, struct block *block)
{
	qsort(counts->items, counts->count, sizeof(struct perf_count), compare_cpus);
	for (size_t i = 0; i < counts->count; i++) {
		const struct perf_count *count = &counts->items[i];
		struct value *values;
		struct row *row;

		if (!i || count->cpu != count[-1].cpu) {
			values = block_add_row(block, count->cpu, 0);
			for (size_t field = 0; field < block->schema->field_count; field++)
				values[field] = value_none(STATE_ELSEWHERE);
		}
		row = &block->rows[block->row_count - 1];
		values = block_values(block, block->row_count - 1);
		values[count->field] = value_sum(values[count->field], count->value);
		/* The least, as perf adds up the times of a socket's like units. */
		if (count->enabled_ns && (!row->elapsed_ns || count->enabled_ns < row->elapsed_ns))
			row->elapsed_ns = count->enabled_ns;
	}
}

void perf_counts_clear(struct perf_counts *counts)
{
	schema_free(counts->schema);
	counts->schema = NULL;
	index_free(&counts->events, free);
	index_free(&counts->places, free);
	counts->count = 0;
}

void perf_counts_free(struct perf_counts *counts)
{
	perf_counts_clear(counts);
	buffer_free(&counts->name);
	buffer_free(&counts->place);
	free(counts->items);
}
