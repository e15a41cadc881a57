#include "report/import/likwid_table.h"

#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/base/cpuset.h"
#include "lib/model/schema.h"

static const char *const first_headings[LIKWID_TABLE_KINDS] = {
	[LIKWID_REGION] = "Region Info",
	[LIKWID_EVENTS] = "Event",
	[LIKWID_METRICS] = "Metric",
};

static const struct {
	const char *text;
	enum state state;
} no_numbers[] = {
	{ "-", STATE_MISSING },	     { "nil", STATE_MISSING },	 { "nan", STATE_UNDEFINED },
	{ "-nan", STATE_UNDEFINED }, { "inf", STATE_UNDEFINED }, { "-inf", STATE_UNDEFINED },
};

void likwid_table_clear(struct likwid_table *table)
{
	for (size_t i = 0; i < table->column_count; i++)
		free(table->columns[i].host);
	for (size_t i = 0; i < table->row_count; i++) {
		free(table->rows[i].name);
		free(table->rows[i].counter);
	}
	free(table->columns);
	free(table->cells);
	*table = (struct likwid_table){ 0 };
}

/* Core 3, HWThread 3, GPU 3, or likwid-mpirun's host:rank:3. */
static bool parse_column(struct span text, struct span *host, long double *cpu, bool *is_gpu)
{
	uint64_t rank;

	*host = span_of("");
	if (memchr(text.data, ':', text.length)) {
		*host = span_take_until(&text, ':');
		if (host->length > NAME_MAX_BYTES ||
		    !span_to_u64(span_take_until(&text, ':'), &rank))
			return false;
	} else if (take_prefix(&text, "GPU")) {
		*is_gpu = true;
	} else if (!take_prefix(&text, "Core") && !take_prefix(&text, "HWThread")) {
		return false;
	}
	return cell_number(span_trim(text), cpu) && *cpu >= 0;
}

static int compare_columns(const void *left, const void *right)
{
	const struct likwid_column *a = left, *b = right;
	int order = strverscmp(a->host, b->host);

	return order ? order : a->cpu - b->cpu;
}

enum likwid_heading likwid_table_start(struct likwid_table *table, const struct cells *cells)
{
	size_t first;

	likwid_table_clear(table);
	while (!span_is_any_case(cells_at(cells, 0), first_headings[table->kind]))
		if (++table->kind == LIKWID_TABLE_KINDS)
			return LIKWID_NO_HEADING;
	table->has_counters = span_is_any_case(cells_at(cells, 1), "Counter");
	first = 1 + table->has_counters;
	if (cells->count <= first)
		return LIKWID_NO_HEADING;
	if (span_is_any_case(cells->items[first], "Sum"))
		return LIKWID_STAT_HEADING;
	table->columns = xcalloc(cells->count - first, sizeof(*table->columns));
	for (size_t i = first; i < cells->count; i++) {
		struct span host;
		long double cpu;

		if (!parse_column(cells->items[i], &host, &cpu, &table->is_gpu))
			return LIKWID_NO_HEADING;
		if (cpu >= CPUS_MAX)
			return LIKWID_ABSURD_HEADING;
		table->columns[table->column_count++] =
			(struct likwid_column){ span_dup(host), (int)cpu, i - first };
	}
	qsort(table->columns, table->column_count, sizeof(*table->columns), compare_columns);
	return LIKWID_HEADING;
}

bool likwid_cell_parse(struct span text, struct likwid_cell *cell)
{
	*cell = (struct likwid_cell){ 0 };
	if (cell_number(text, &cell->number))
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(no_numbers); i++) {
		cell->state = no_numbers[i].state;
		if (span_is_any_case(text, no_numbers[i].text))
			return true;
	}
	return false;
}

bool likwid_table_add_row(struct likwid_table *table, struct cells *cells)
{
	size_t first_cell = table->row_count * table->column_count, first, last_of_name;
	struct span name, counter = span_of("");
	struct likwid_cell unused;

	if (cells->count < table->column_count + 1 + table->has_counters)
		return false;
	/* From the right, as a metric's name may hold the separator. */
	first = cells->count - table->column_count;
	last_of_name = first - 1 - table->has_counters;
	if (table->has_counters)
		counter = cells->items[first - 1];
	name = cells_name(cells, 0, last_of_name, true);
	if (!name.length || name.length + counter.length >= NAME_MAX_BYTES ||
	    (last_of_name && table->kind != LIKWID_METRICS) ||
	    likwid_cell_parse(cells->items[first - 1], &unused))
		return false;
	table->cells = array_reserve(table->cells, &table->cell_capacity,
				     first_cell + table->column_count, sizeof(*table->cells));
	for (size_t i = 0; i < table->column_count; i++)
		if (!likwid_cell_parse(cells->items[first + i], &table->cells[first_cell + i]))
			return false;
	table->rows[table->row_count++] = (struct likwid_row){ span_dup(name), span_dup(counter) };
	return true;
}

bool likwid_table_repeats(const struct likwid_table *table)
{
	for (size_t i = 1; i < table->column_count; i++)
		if (compare_columns(&table->columns[i - 1], &table->columns[i]) == 0)
			return true;
	for (size_t i = 0; table->has_counters && i < table->row_count; i++)
		for (size_t j = 0; j < i; j++)
			if (strcmp(table->rows[i].counter, table->rows[j].counter) == 0 &&
			    strcmp(table->rows[i].name, table->rows[j].name) == 0)
				return true;
	return false;
}

bool likwid_tables_are_of_region(const struct likwid_table tables[LIKWID_TABLE_KINDS])
{
	const struct likwid_table *events = &tables[LIKWID_EVENTS];

	return tables[LIKWID_REGION].row_count ||
	       (events->row_count && strcmp(events->rows->name, LIKWID_CALLS_ROW) == 0);
}

bool likwid_tables_have_same_columns(const struct likwid_table *a, const struct likwid_table *b)
{
	if (a->column_count != b->column_count)
		return false;
	for (size_t i = 0; i < a->column_count; i++)
		if (compare_columns(&a->columns[i], &b->columns[i]) != 0)
			return false;
	return true;
}
