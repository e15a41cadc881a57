#include "report/import/rate_table.h"

#include <stdlib.h>

#include "lib/base/alloc.h"

/* collectl's headings are such as [NET:eth0]RxKB. */
static struct span take_section(struct span *heading, struct span *name)
{
	*name = span_of("");
	if (!take_prefix(heading, "["))
		return *name;
	*name = span_take_until(heading, ']');
	return span_take_until(name, ':');
}

void rate_table_start(struct rate_table *table, size_t first)
{
	table->width = table->name_cell = table->cells.count - first;
	table->read_count = 0;
	for (size_t i = 0; i < table->width; i++) {
		struct span heading = table->cells.items[first + i], name;
		struct span section = take_section(&heading, &name);
		struct rate_cell cell = {
			.position = i, .column = rates_find_column(&table->rates, section, heading)
		};

		if (span_is_any_case(heading, "CPU") || span_is_any_case(heading, "IFACE") ||
		    span_is_any_case(heading, "DEV"))
			table->name_cell = i;
		if (cell.column == RATES_NO_COLUMN)
			continue;
		if (section.length)
			cell.instance = rates_find_instance(&table->rates, cell.column, name);
		if (cell.instance || !section.length)
			*ARRAY_APPEND(table->read, table->read_count, table->read_capacity) = cell;
	}
	if (table->width && !table->read_count)
		rates_leave_out(
			&table->rates,
			table->cells.items[first + (!table->name_cell && table->width > 1)]);
}

/* NULL if the row is sound. */
static const char *read_row(struct rate_table *table, size_t first)
{
	if (!table->width)
		return "no heading stands above it";
	if (table->cells.count != first + table->width)
		return "it has more or fewer columns than its heading";
	for (struct rate_cell *cell = table->read; cell < table->read + table->read_count; cell++) {
		if (!cell_shown_number(table->cells.items[first + cell->position], &cell->number))
			return "it has something else in place of a plain number";
		/* sar has two decimals at most. collectl, whose headings name the devices, may have
		 * more. */
		if (cell->number.may_be_grouped && !cell->instance)
			return "a number has a mark between its thousands; save the file without them";
	}
	return NULL;
}

void rate_table_add_row(struct rate_table *table, size_t first, struct period period)
{
	struct rate_instance *instance = NULL;
	const char *fault;

	if (table->width && !table->read_count)
		return;
	fault = read_row(table, first);
	if (!fault && !table->read->instance) {
		instance = rates_find_instance(&table->rates, table->read->column,
					       cells_at(&table->cells, first + table->name_cell));
		fault = instance ? NULL : "it names no CPU or device";
	}
	if (fault) {
		input_skip_line(table->rates.input, fault);
		return;
	}
	rates_select(&table->rates, period);
	for (struct rate_cell *cell = table->read; cell < table->read + table->read_count; cell++)
		rates_add(&table->rates, cell->instance ?: instance, cell->column, &cell->number);
}

void rate_table_free(struct rate_table *table)
{
	rates_free(&table->rates);
	cells_free(&table->cells);
	free(table->read);
}
