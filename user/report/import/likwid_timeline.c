#include "report/import/likwid_timeline.h"

#include <stdio.h>
#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/base/cpuset.h"
#include "report/read/origin.h"

#define GROUPS_MAX (SCHEMA_METRICS_MAX - 1)
#define SEPARATORS "|,;\t"

/* The cells that start each line. */
enum { GROUP, NAME_COUNT, CPU_COUNT, TOTAL_RUNTIME, FIRST_VALUE };

static bool take_own_key(struct span *line, const char *key)
{
	struct span rest = *line;

	if (!take_prefix(&rest, "#"))
		return false;
	rest = span_trim(rest);
	if (!take_prefix(&rest, key) || !rest.length || !strchr(":" SEPARATORS, rest.data[0]))
		return false;
	*line = rest;
	return true;
}

static bool take_cpu_key(struct span *line)
{
	return take_own_key(line, "HWThreads") || take_own_key(line, "Cores");
}

bool likwid_timeline_starts(struct span line)
{
	return take_cpu_key(&line) &&
	       span_take_u64(&(struct span){ line.data + 1, line.length - 1 }, &(uint64_t){ 0 });
}

static void drop_headings(struct likwid_timeline *timeline)
{
	for (size_t i = 0; i < timeline->group_count; i++) {
		likwid_table_clear(timeline->groups[i]);
		free(timeline->groups[i]);
	}
	likwid_table_clear(&timeline->cpus);
	timeline->group_count = 0;
	timeline->total_s = 0;
}

static void take_cpus(struct likwid_timeline *timeline, struct input *input, struct span line)
{
	AUTO_BUFFER struct buffer heading = { 0 };
	uint64_t cpu;

	drop_headings(timeline);
	take_cpu_key(&line);
	buffer_add(&heading, "Metric");
	while (line.length && (line = span_after(line, 1), span_take_u64(&line, &cpu)))
		buffer_printf(&heading, "|Core %llu", (unsigned long long)cpu);
	if (!cells_split(&timeline->cells, buffer_span(&heading), span_of("|")) ||
	    likwid_table_start(&timeline->cpus, &timeline->cells) != LIKWID_HEADING ||
	    likwid_table_repeats(&timeline->cpus))
		origin_refuse_excess(input, "different CPUs", CPUS_MAX);
}

static void add_name(struct likwid_table *group, struct span name)
{
	name.length = name.length < NAME_MAX_BYTES ? name.length : NAME_MAX_BYTES - 1;
	group->rows[group->row_count++] = (struct likwid_row){ span_dup(name), xstrdup("") };
}

static void take_group(struct likwid_timeline *timeline, struct input *input, struct span line)
{
	struct cells *cells = &timeline->cells;
	struct likwid_table *group;

	cells_split(cells, line, (struct span){ line.data, 1 });
	if (timeline->group_count == GROUPS_MAX || cells->count >= SCHEMA_METRICS_MAX) {
		origin_refuse_excess(input, "groups or metrics", SCHEMA_METRICS_MAX - 1);
		return;
	}
	group = xcalloc(1, sizeof(*group));
	timeline->groups = array_reserve(timeline->groups, &timeline->group_capacity,
					 timeline->group_count + 1, sizeof(void *));
	timeline->groups[timeline->group_count++] = group;
	group->kind = span_is_any_case(cells_at(cells, NAME_COUNT), "EventCount") ? LIKWID_EVENTS :
										    LIKWID_METRICS;
	for (size_t i = FIRST_VALUE; i < cells->count; i++)
		add_name(group, cells->items[i]);
	/* Plain events come without the length of their interval. */
	if (group->kind == LIKWID_EVENTS)
		add_name(group, span_of(LIKWID_RUNTIME));
}

/* Each name has its values for all CPUs before the next. NULL if the line is sound. */
static const char *give_line(struct likwid_timeline *timeline, struct likwid_run *run,
			     const uint64_t *counts)
{
	const struct cells *cells = &timeline->cells;
	size_t value_count = cells->count - FIRST_VALUE, cpus = timeline->cpus.column_count;
	struct likwid_table tables[LIKWID_TABLE_KINDS] = { 0 }, *table;
	AUTO_FREE struct likwid_cell *values = xcalloc(value_count + cpus, sizeof(*values));
	long double total_s, length_s;
	char name[32];

	if (counts[GROUP] - 1 >= timeline->group_count)
		return "no '# GID' line names its metrics";
	table = &tables[timeline->groups[counts[GROUP] - 1]->kind];
	*table = *timeline->groups[counts[GROUP] - 1];
	if (!cell_number(cells->items[TOTAL_RUNTIME], &total_s) || total_s <= timeline->total_s)
		return "its time is not after that of the line before, as when several processes "
		       "write to one file";
	length_s = total_s - timeline->total_s;
	/* Also if its values are lost, or the next line's events would be spread over its time. */
	if (counts[CPU_COUNT] == cpus)
		timeline->total_s = total_s;
	if (counts[CPU_COUNT] != cpus ||
	    counts[NAME_COUNT] != table->row_count - (table->kind == LIKWID_EVENTS) ||
	    value_count != counts[NAME_COUNT] * cpus)
		return "it lacks a number for each metric and CPU";
	for (size_t i = 0; i < value_count; i++)
		if (!likwid_cell_parse(cells->items[FIRST_VALUE + i], &values[i]))
			return "it has something else in place of a number";
	for (size_t i = 0; i < cpus; i++)
		values[value_count + i].number = length_s;
	table->columns = timeline->cpus.columns;
	table->column_count = cpus;
	table->cells = values;
	snprintf(name, sizeof(name), "Group%llu", (unsigned long long)counts[GROUP]);
	likwid_run_give(run);
	likwid_run_add(run, name, tables);
	likwid_run_give(run);
	timeline->had_line = true;
	return NULL;
}

static bool take_values(struct likwid_timeline *timeline, struct likwid_run *run, struct span line)
{
	struct span rest = line;
	uint64_t counts[TOTAL_RUNTIME];
	const char *fault;

	if (!timeline->cpus.column_count || !span_take_u64(&rest, counts) || !rest.length)
		return false;
	if (rest.data[0] == ' ')
		cells_split_by(&timeline->cells, line, ' ');
	else
		cells_split(&timeline->cells, line, (struct span){ rest.data, 1 });
	for (size_t i = 0; i < TOTAL_RUNTIME; i++)
		if (!span_to_u64(cells_at(&timeline->cells, i), &counts[i]))
			return false;
	/* Otherwise it is the program's own output. */
	if (counts[CPU_COUNT] != timeline->cpus.column_count &&
	    timeline->cells.count <= FIRST_VALUE + 1)
		return false;
	fault = timeline->cells.count > FIRST_VALUE ? give_line(timeline, run, counts) :
						      "it is cut short";
	if (fault)
		input_damage(run->input, run->input->lines.number,
			     "skipped a line of the timeline: %s", fault);
	return true;
}

bool likwid_timeline_take_line(struct likwid_timeline *timeline, struct likwid_run *run,
			       struct span line)
{
	if (likwid_timeline_starts(line))
		take_cpus(timeline, run->input, line);
	else if (timeline->cpus.column_count && take_own_key(&line, "GID"))
		take_group(timeline, run->input, line);
	else
		return take_values(timeline, run, line);
	return true;
}

void likwid_timeline_free(struct likwid_timeline *timeline)
{
	drop_headings(timeline);
	cells_free(&timeline->cells);
	free(timeline->groups);
}
