#include "report/import/rate_table.h"

#include <stdlib.h>

#include "lib/base/alloc.h"

#define ROW_NUMBERS_MIN 4
#define NO_NAME "it names no CPU or device"

/* collectl's headings are such as [NET:eth0]RxKB. */
static struct span take_section(struct span *heading, struct span *name)
{
	*name = span_of("");
	if (!take_prefix(heading, "["))
		return *name;
	*name = span_take_until(heading, ']');
	return span_take_until(name, ':');
}

bool rate_table_is_name(struct span heading)
{
	return span_is_any_case(heading, "CPU") || span_is_any_case(heading, "IFACE") ||
	       span_is_any_case(heading, "DEV") || span_is_any_case(heading, "Name");
}

bool rate_table_is_of_host(const struct cells *heading, size_t first)
{
	return !span_is(cells_at(heading, first), "NODE") &&
	       !span_is(cells_at(heading, heading->count - 1), "Command");
}

/* A table of sar with nothing to read goes by its first column. */
static void name_unread(struct rate_table *table, size_t first)
{
	for (size_t i = first; i < table->cells.count; i++) {
		struct span heading = table->cells.items[i], name;
		struct span section = take_section(&heading, &name);

		if (rate_table_is_name(heading) ||
		    rates_find_column(&table->rates, section, heading) != RATES_NO_COLUMN)
			continue;
		rates_leave_out(&table->rates, section, heading);
		if (!table->read_count && !section.length)
			return;
	}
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

		if (rate_table_is_name(heading))
			table->name_cell = i;
		if (cell.column == RATES_NO_COLUMN)
			continue;
		if (section.length)
			cell.instance = rates_find_instance(&table->rates, cell.column, name);
		if (cell.instance || !section.length)
			*ARRAY_APPEND(table->read, table->read_count, table->read_capacity) = cell;
	}
	if (!rate_table_is_of_host(&table->cells, first))
		table->read_count = 0;
	name_unread(table, first);
}

bool rate_table_looks_like_row(const struct rate_table *table)
{
	struct shown_number number;
	size_t count = 0;

	for (size_t i = 0; i < table->cells.count; i++)
		count += cell_shown_number(table->cells.items[i], &number);
	return count >= ROW_NUMBERS_MIN && 2 * count > table->cells.count;
}

/* These two return the fault, or NULL. */
static const char *read_cell(struct rate_cell *cell, struct span text)
{
	if (!cell_shown_number(text, &cell->number))
		return "it has something else in place of a plain number";
	/* sar has two decimals at most. collectl, whose headings name the devices, may have more.
	 */
	if (cell->number.may_be_grouped && !cell->instance)
		return "a number has a mark between its thousands; save the file without them";
	return NULL;
}

static const char *read_row(struct rate_table *table, size_t first)
{
	const char *fault = NULL;

	if (!table->width)
		return "no heading stands above it";
	if (table->cells.count != first + table->width)
		return "it has more or fewer columns than its heading";
	for (size_t i = 0; !fault && i < table->read_count; i++)
		fault = read_cell(&table->read[i],
				  table->cells.items[first + table->read[i].position]);
	return fault;
}

void rate_table_add_cell(struct rate_table *table, struct span name, struct span heading,
			 struct span text)
{
	struct rate_cell cell = { .column =
					  rates_find_column(&table->rates, span_of(""), heading) };
	const char *fault;

	if (cell.column == RATES_NO_COLUMN) {
		rates_leave_out(&table->rates, span_of(""), heading);
		return;
	}
	fault = read_cell(&cell, text);
	cell.instance = rates_find_instance(&table->rates, cell.column, name);
	if (fault || !cell.instance)
		input_skip_line(table->rates.input, fault ?: NO_NAME);
	else
		rates_add(&table->rates, cell.instance, cell.column, &cell.number);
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
		fault = instance ? NULL : NO_NAME;
	}
	if (fault) {
		input_skip_line(table->rates.input, fault);
		return;
	}
	rates_select(&table->rates, period);
	for (struct rate_cell *cell = table->read; cell < table->read + table->read_count; cell++)
		rates_add(&table->rates, cell->instance ?: instance, cell->column, &cell->number);
}

bool rate_table_recognises(struct span head,
			   bool (*is_sign)(struct cells *, struct span line, void *rates))
{
	struct rates rates = { 0 };
	bool found = head_has_sign(head, is_sign, &rates);

	rates_free(&rates);
	return found;
}

void rate_table_free(struct rate_table *table)
{
	rates_free(&table->rates);
	cells_free(&table->cells);
	free(table->read);
}
