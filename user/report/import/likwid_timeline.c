#include "report/import/likwid_timeline.h"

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

struct likwid_group {
	struct likwid_table tables[LIKWID_TABLE_KINDS];
	struct likwid_table *table; /* the one that has rows; its columns are the timeline's */
	size_t name_count;
	struct likwid_layout layout; /* from its first line on */
};

/* Splits a line that starts with a whole number by what follows that. */
static bool split(struct cells *cells, struct span line)
{
	struct span rest = line;

	take_prefix(&rest, "\"");
	if (!span_take_u64(&rest, &(uint64_t){ 0 }))
		return false;
	take_prefix(&rest, ".0");
	take_prefix(&rest, "\"");
	if (rest.length && !strchr(" |,;\t", rest.data[0]))
		return false;
	cells_split_by(cells, line, (char)(rest.length ? rest.data[0] : 0));
	return true;
}

/* False if the line does not start with three whole numbers. A spreadsheet may have added ".0". */
static bool split_values(struct cells *cells, struct span line, uint64_t counts[TOTAL_RUNTIME])
{
	if (!split(cells, line))
		return false;
	for (size_t i = 0; i < TOTAL_RUNTIME; i++) {
		struct span cell = cells_at(cells, i);

		if (!span_take_u64(&cell, &counts[i]) || (cell.length && !span_is(cell, ".0")))
			return false;
	}
	return true;
}

static bool has_all_values(const struct cells *cells, const uint64_t *counts)
{
	return cells->count > FIRST_VALUE && counts[NAME_COUNT] <= CELLS_MAX &&
	       counts[CPU_COUNT] <= CELLS_MAX &&
	       cells->count == FIRST_VALUE + counts[NAME_COUNT] * counts[CPU_COUNT];
}

/* A heading, also after an --outprefix, or a line of numbers that can be nothing else. */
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
		if (timeline->groups[i]) {
			timeline->groups[i]->table->columns = NULL;
			timeline->groups[i]->table->column_count = 0;
			likwid_table_clear(timeline->groups[i]->table);
		}
		free(timeline->groups[i]);
		timeline->groups[i] = NULL;
	}
	likwid_table_clear(&timeline->cpus);
	timeline->heading_count = 0;
	timeline->total_s = 0;
	timeline->lost_time = false;
}

static void take_cpus(struct likwid_timeline *timeline, struct input *input)
{
	AUTO_BUFFER struct buffer heading = { 0 };

	drop_headings(timeline);
	buffer_add(&heading, "Metric");
	for (size_t i = 0; i < timeline->cells.count &&
			   cell_number(timeline->cells.items[i], &(long double){ 0 });
	     i++)
		buffer_printf(&heading, "|Core %.*s", SPAN_ARG(timeline->cells.items[i]));
	if (!cells_split_by(&timeline->cells, buffer_span(&heading), '|') ||
	    likwid_table_start(&timeline->cpus, &timeline->cells) == LIKWID_ABSURD_HEADING ||
	    likwid_table_repeats(&timeline->cpus))
		origin_refuse_excess(input, "different CPUs", CPUS_MAX);
}

static struct likwid_group *new_group(const struct likwid_timeline *timeline,
				      enum likwid_table_kind kind, size_t name_count)
{
	struct likwid_group *group = xcalloc(1, sizeof(*group));
	struct likwid_table *table = group->table = &group->tables[kind];

	group->name_count = name_count;
	table->columns = timeline->cpus.columns;
	table->column_count = timeline->cpus.column_count;
	return group;
}

static void add_name(struct likwid_table *table, struct span name, size_t number)
{
	int length = (int)MIN(name.length, NAME_MAX_BYTES - strlen(" #100"));

	table->rows[table->row_count++] = (struct likwid_row){
		xasprintf(number ? "%.*s #%zu" : "%.*s", length, name.data, number), xstrdup("")
	};
}

/* A group whose names are lacking gets them with its first line. */
static void take_group(struct likwid_timeline *timeline, struct input *input)
{
	const struct cells *cells = &timeline->cells;
	/* Blanks also cut "# GID", "Total runtime [s]" and the names of metrics. */
	bool has_blanks = !cells->separator;
	size_t first = FIRST_VALUE + (has_blanks ? 3 : 0);
	bool has_events = span_is_any_case(cells_at(cells, NAME_COUNT + has_blanks), "EventCount");
	struct likwid_group **group;

	if (timeline->heading_count == LIKWID_TIMELINE_GROUPS_MAX) {
		origin_refuse_excess(input, "groups", LIKWID_TIMELINE_GROUPS_MAX);
		return;
	}
	group = &timeline->groups[timeline->heading_count++];
	if (*group || (has_blanks && !has_events) || cells->count <= first ||
	    cells->count > first + NAMES_MAX)
		return;
	*group = new_group(timeline, has_events ? LIKWID_EVENTS : LIKWID_METRICS,
			   cells->count - first);
	for (size_t i = first; i < cells->count; i++) {
		size_t times = 0;

		for (size_t k = first; k <= i; k++)
			times += span_equals(cells->items[k], cells->items[i]);
		/* No counters tell an event's rows apart. */
		add_name((*group)->table, cells->items[i], times > 1 ? times : 0);
	}
}

static struct likwid_group *numbered_group(const struct likwid_timeline *timeline,
					   struct input *input, size_t name_count)
{
	struct likwid_group *group = new_group(timeline, LIKWID_METRICS, name_count);

	input_notice_once(input,
			  "no '# GID' line tells this group's metrics apart, so they go by their "
			  "place; with -o, also give likwid-perfctr -O");
	for (size_t i = 1; i <= name_count; i++)
		add_name(group->table, span_of("Metric"), i);
	return group;
}

/* Each name has its values for all CPUs before the next. False if one is no number. */
static bool fill_table(struct likwid_table *table, const struct cells *cells,
		       struct likwid_cell length)
{
	size_t count = cells->count - FIRST_VALUE;

	table->cells = array_reserve(table->cells, &table->cell_capacity,
				     count + table->column_count, sizeof(*table->cells));
	for (size_t i = 0; i < table->column_count; i++)
		table->cells[count + i] = length;
	for (size_t i = 0; i < count; i++)
		if (!likwid_cell_parse(cells->items[FIRST_VALUE + i], &table->cells[i]))
			return false;
	return true;
}

static void give_group(struct likwid_group *group, struct likwid_run *run, uint64_t number)
{
	if (!group->layout.schema) {
		AUTO_FREE char *name = xasprintf("Group%llu", (unsigned long long)number);

		/* Only LIKWID's own groups start with the length of their interval. */
		if (strcasecmp(group->table->rows->name, LIKWID_RUNTIME) != 0)
			add_name(group->table, span_of(LIKWID_RUNTIME), 0);
		likwid_lay_out(&group->layout, run->input->catalog, name, group->tables);
	}
	if (run->hosts.count)
		likwid_run_give(run);
	likwid_run_add(run, &group->layout);
	likwid_run_give(run);
}

/* NULL if the line is sound. */
static const char *give_line(struct likwid_timeline *timeline, struct likwid_run *run,
			     const uint64_t *counts)
{
	const struct cells *cells = &timeline->cells;
	size_t cpus = timeline->cpus.column_count;
	bool lost_start = timeline->lost_time;
	struct likwid_cell length = { .state = STATE_MISSING };
	long double total_s;
	struct likwid_group **group;

	timeline->lost_time = true;
	if (cells->count <= FIRST_VALUE || !cell_number(cells->items[TOTAL_RUNTIME], &total_s))
		return "it is cut short, or has no time";
	if (total_s <= timeline->total_s)
		return "its time is not after that of the line before, as when several processes "
		       "write to one file";
	if (!lost_start)
		length = (struct likwid_cell){ total_s - timeline->total_s, STATE_OK };
	/* Also if its values are lost, or the next line's events would be spread over its time. */
	timeline->lost_time = counts[CPU_COUNT] != cpus;
	if (!timeline->lost_time)
		timeline->total_s = total_s;
	if (counts[GROUP] - 1 >= (timeline->heading_count ?: LIKWID_TIMELINE_GROUPS_MAX))
		return "no '# GID' line names its group";
	group = &timeline->groups[counts[GROUP] - 1];
	if (counts[CPU_COUNT] != cpus || !has_all_values(cells, counts) ||
	    (*group && counts[NAME_COUNT] != (*group)->name_count))
		return "it lacks a number for each metric and CPU";
	if (counts[NAME_COUNT] > NAMES_MAX) {
		origin_refuse_excess(run->input, "metrics", NAMES_MAX);
		return NULL;
	}
	*group = *group ?: numbered_group(timeline, run->input, counts[NAME_COUNT]);
	if (!fill_table((*group)->table, cells, length))
		return "it has something else in place of a number";
	give_group(*group, run, counts[GROUP]);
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
	fault = give_line(timeline, run, counts);
	if (fault)
		input_skip_line(run->input, fault);
	return true;
}

bool likwid_timeline_take_line(struct likwid_timeline *timeline, struct likwid_run *run,
			       struct span line)
{
	struct span list = line;

	if ((take_key(&list, "#HWThreads") || take_key(&list, "#Cores")) &&
	    split(&timeline->cells, list))
		take_cpus(timeline, run->input);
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
