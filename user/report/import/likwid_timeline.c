#include "report/import/likwid_timeline.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "lib/base/alloc.h"
#include "lib/base/cpuset.h"
#include "report/read/origin.h"

/* One row is kept for the interval's length. */
#define NAMES_MAX (SCHEMA_METRICS_MAX - 2)
/* LIKWID writes 14 digits. A program's own lines hardly have so many in that place. */
#define TELLING_TIME_BYTES 11

/* The cells that start each line. */
enum { GROUP, NAME_COUNT, CPU_COUNT, TOTAL_RUNTIME, FIRST_VALUE };

/* False if the line does not start with three whole numbers. */
static bool split_values(struct cells *cells, struct span line, uint64_t counts[TOTAL_RUNTIME])
{
	struct span rest = line;

	if (!span_take_u64(&rest, counts) || !rest.length)
		return false;
	cells_split_by(cells, line, rest.data[0]);
	for (size_t i = 0; i < TOTAL_RUNTIME; i++)
		if (!span_to_u64(cells_at(cells, i), &counts[i]))
			return false;
	return true;
}

static bool has_all_values(const struct cells *cells, const uint64_t *counts)
{
	return cells->count > FIRST_VALUE && counts[NAME_COUNT] <= CELLS_MAX &&
	       counts[CPU_COUNT] <= CELLS_MAX &&
	       cells->count == FIRST_VALUE + counts[NAME_COUNT] * counts[CPU_COUNT];
}

/* Also after --outprefix, or without the headings. */
static bool is_sign(struct cells *cells, struct span line, void *unused)
{
	uint64_t counts[TOTAL_RUNTIME];

	if (split_values(cells, line, counts))
		return has_all_values(cells, counts) &&
		       cells->items[TOTAL_RUNTIME].length >= TELLING_TIME_BYTES &&
		       memchr(cells->items[TOTAL_RUNTIME].data, '.', TELLING_TIME_BYTES);
	return memmem(line.data, line.length, "GID", strlen("GID")) &&
	       memmem(line.data, line.length, "CpuCount", strlen("CpuCount"));
}

bool likwid_timeline_recognises(struct span head)
{
	return head_has_sign(head, is_sign, NULL);
}

static void drop_headings(struct likwid_timeline *timeline)
{
	for (size_t i = 0; i < LIKWID_TIMELINE_GROUPS_MAX; i++) {
		if (timeline->groups[i])
			likwid_table_clear(timeline->groups[i]);
		free(timeline->groups[i]);
		timeline->groups[i] = NULL;
	}
	likwid_table_clear(&timeline->cpus);
	timeline->heading_count = 0;
	timeline->total_s = 0;
}

static void take_cpus(struct likwid_timeline *timeline, struct input *input, struct span list)
{
	AUTO_BUFFER struct buffer heading = { 0 };
	uint64_t cpu;

	drop_headings(timeline);
	buffer_add(&heading, "Metric");
	for (; span_take_u64(&list, &cpu); list = span_after(list, list.length > 0))
		buffer_printf(&heading, "|Core %llu", (unsigned long long)cpu);
	if (!cells_split_by(&timeline->cells, buffer_span(&heading), '|') ||
	    likwid_table_start(&timeline->cpus, &timeline->cells) != LIKWID_HEADING ||
	    likwid_table_repeats(&timeline->cpus))
		origin_refuse_excess(input, "different CPUs", CPUS_MAX);
}

static void add_name(struct likwid_table *group, struct span name, size_t number)
{
	int length = (int)MIN(name.length, NAME_MAX_BYTES - strlen(" #100"));

	group->rows[group->row_count++] = (struct likwid_row){
		xasprintf(number ? "%.*s #%zu" : "%.*s", length, name.data, number), xstrdup("")
	};
}

/* A group whose names are lacking gets them with its first line. */
static void take_group(struct likwid_timeline *timeline, struct input *input)
{
	const struct cells *cells = &timeline->cells;
	/* Blanks also cut "# GID" and "Total runtime [s]", and leave no way to tell metrics apart.
	 */
	bool has_blanks = !cells->separator;
	size_t first = FIRST_VALUE + (has_blanks ? 3 : 0);
	bool has_events = span_is_any_case(cells_at(cells, NAME_COUNT + has_blanks), "EventCount");
	struct likwid_table *group;

	if (timeline->heading_count == LIKWID_TIMELINE_GROUPS_MAX) {
		origin_refuse_excess(input, "groups", LIKWID_TIMELINE_GROUPS_MAX);
		return;
	}
	timeline->heading_count++;
	if ((has_blanks && !has_events) || cells->count > first + NAMES_MAX ||
	    timeline->groups[timeline->heading_count - 1])
		return;
	group = timeline->groups[timeline->heading_count - 1] = xcalloc(1, sizeof(*group));
	group->kind = has_events ? LIKWID_EVENTS : LIKWID_METRICS;
	for (size_t i = first; i < cells->count; i++) {
		size_t times = 0;

		for (size_t k = first; k <= i; k++)
			times += span_equals(cells->items[k], cells->items[i]);
		/* No counters tell an event's rows apart. */
		add_name(group, cells->items[i], times > 1 ? times : 0);
	}
}

static struct likwid_table *numbered_group(struct input *input, size_t name_count)
{
	struct likwid_table *group = xcalloc(1, sizeof(*group));

	input_notice_once(input,
			  "no '# GID' line tells this group's metrics apart, so they go by their "
			  "place; with -o, also give likwid-perfctr -O");
	group->kind = LIKWID_METRICS;
	while (group->row_count < name_count)
		add_name(group, span_of("Metric"), group->row_count + 1);
	return group;
}

/* Each name has its values for all CPUs before the next. NULL if the line is sound. */
static const char *give_line(struct likwid_timeline *timeline, struct likwid_run *run,
			     const uint64_t *counts)
{
	const struct cells *cells = &timeline->cells;
	size_t value_count = cells->count - FIRST_VALUE, cpus = timeline->cpus.column_count;
	struct likwid_table tables[LIKWID_TABLE_KINDS] = { 0 }, *table, **group;
	AUTO_FREE struct likwid_cell *values = xcalloc(value_count + cpus, sizeof(*values));
	long double total_s, length_s;
	char name[32];

	if (counts[GROUP] - 1 >= (timeline->heading_count ?: LIKWID_TIMELINE_GROUPS_MAX))
		return "no '# GID' line names its group";
	if (!cell_number(cells->items[TOTAL_RUNTIME], &total_s) || total_s <= timeline->total_s)
		return "its time is not after that of the line before, as when several processes "
		       "write to one file";
	length_s = total_s - timeline->total_s;
	/* Also if its values are lost, or the next line's events would be spread over its time. */
	if (counts[CPU_COUNT] == cpus)
		timeline->total_s = total_s;
	group = &timeline->groups[counts[GROUP] - 1];
	if (counts[CPU_COUNT] != cpus || !has_all_values(cells, counts) ||
	    (*group && counts[NAME_COUNT] != (*group)->row_count))
		return "it lacks a number for each metric and CPU";
	if (counts[NAME_COUNT] > NAMES_MAX) {
		origin_refuse_excess(run->input, "metrics", NAMES_MAX);
		return NULL;
	}
	for (size_t i = 0; i < value_count; i++)
		if (!likwid_cell_parse(cells->items[FIRST_VALUE + i], &values[i]))
			return "it has something else in place of a number";
	*group = *group ?: numbered_group(run->input, counts[NAME_COUNT]);
	table = &tables[(*group)->kind];
	*table = **group;
	/* Only LIKWID's own groups start with the length of their interval. */
	if (strcasecmp(table->rows->name, LIKWID_RUNTIME) != 0)
		table->rows[table->row_count++] =
			(struct likwid_row){ (char *)LIKWID_RUNTIME, (char *)"" };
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
	uint64_t counts[TOTAL_RUNTIME];
	const char *fault;

	/* Otherwise it is the program's own output. */
	if (!split_values(&timeline->cells, line, counts) ||
	    (counts[CPU_COUNT] != timeline->cpus.column_count &&
	     timeline->cells.count <= FIRST_VALUE + 1))
		return false;
	fault = timeline->cells.count > FIRST_VALUE ? give_line(timeline, run, counts) :
						      "it is cut short";
	if (fault)
		input_skip_line(run->input, fault);
	return true;
}

bool likwid_timeline_take_line(struct likwid_timeline *timeline, struct likwid_run *run,
			       struct span line)
{
	struct span list = line;

	if ((take_key(&list, "#HWThreads") || take_key(&list, "#Cores")) && list.length &&
	    isdigit((unsigned char)list.data[0]))
		take_cpus(timeline, run->input, list);
	else if (!timeline->cpus.column_count && is_sign(&timeline->cells, line, NULL))
		input_notice_once(
			run->input,
			"left out this timeline, as no line above starts with '# HWThreads'; "
			"keep LIKWID's stdout too, with 2>&1, and take off any --outprefix");
	else if (timeline->cpus.column_count && cells_split_heading(&timeline->cells, line, "#GID"))
		take_group(timeline, run->input);
	else
		return timeline->cpus.column_count && take_values(timeline, run, line);
	return true;
}

void likwid_timeline_free(struct likwid_timeline *timeline)
{
	drop_headings(timeline);
	cells_free(&timeline->cells);
}
