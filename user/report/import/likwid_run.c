#include "report/import/likwid_run.h"

#include <math.h>
#include <stdlib.h>

#include "lib/base/alloc.h"
#include "report/read/origin.h"

#define CALLS "call count"
#define NS_DECIMALS 9
#define FRACTION_DECIMALS 6

static bool is_runtime(const char *name)
{
	return span_is_any_case(span_of(name), LIKWID_RUNTIME) ||
	       span_is_any_case(span_of(name), "RDTSC Runtime [s]");
}

static bool has_fraction(struct likwid_source source)
{
	for (size_t i = 0; i < source.table->column_count; i++) {
		long double number = likwid_table_cell(source.table, source.row, i).number;

		if (number != truncl(number))
			return true;
	}
	return false;
}

static bool is_on_several_counters(struct likwid_source source)
{
	const struct likwid_row *rows = source.table->rows;

	for (size_t i = 0; i < source.table->row_count; i++)
		if (i != source.row && strcmp(rows[i].name, rows[source.row].name) == 0)
			return true;
	return false;
}

static void add_field(struct likwid_layout *layout, struct schema *schema,
		      struct likwid_source source)
{
	static const char *const shares[] = { "RETIRING", "BAD_SPECULATION", "FRONTEND_BOUND",
					      "BACKEND_BOUND", NULL };
	const struct likwid_row *row = &source.table->rows[source.row];
	AUTO_FREE char *long_name = xasprintf("%s:%s", row->name, row->counter);
	struct span counter = span_of(row->counter);
	struct field field = { .name = is_on_several_counters(source) ? long_name : row->name,
			       .counter = counter.length ? row->counter : NULL };

	if (strcmp(row->name, LIKWID_CALLS_ROW) == 0)
		field = (struct field){ .name = CALLS };
	/* A timeline names no counters. */
	if (span_starts(counter, "PWR") || strstr(row->name, "_ENERGY") || has_fraction(source))
		field.decimals = FRACTION_DECIMALS;
	if (span_starts(counter, "TMP") || strcmp(row->name, "TEMP_CORE") == 0) {
		field.unit = "celsius";
		field.kind = FIELD_LEVEL;
		field.across = ACROSS_MAX;
	}
	/* Shares of the CPU's slots, whose sum means nothing. */
	if (is_one_of(span_of(row->name), shares)) {
		field.decimals = FRACTION_DECIMALS;
		field.kind = FIELD_LEVEL;
		field.across = ACROSS_MEAN;
	}
	layout->counts_kernel |= strstr(row->counter, ":KERNEL") != NULL;
	layout->values[schema->field_count] = source;
	schema_add_field(schema, &field);
}

/* The file has no formulas. These two are the same in all of LIKWID's groups. */
static const char *known_formula(const struct schema *schema, const char *metric)
{
	if (is_runtime(metric))
		return "time";
	if (strcmp(metric, "CPI") == 0 && schema_find_field(schema, "INSTR_RETIRED_ANY") >= 0 &&
	    schema_find_field(schema, "CPU_CLK_UNHALTED_CORE") >= 0)
		return "FIXC1/FIXC0";
	return NULL;
}

static void add_metric(struct likwid_layout *layout, struct schema *schema, const char *name,
		       struct likwid_source source)
{
	layout->values[schema_width(schema)] = source;
	schema_add_precomputed_metric(schema, name, known_formula(schema, name));
}

/* The first runtime found has the most digits. */
void likwid_lay_out(struct likwid_layout *layout, struct catalog *catalog, const char *block_name,
		    const struct likwid_table tables[LIKWID_TABLE_KINDS])
{
	const struct likwid_table *table =
		&tables[tables[LIKWID_EVENTS].row_count ? LIKWID_EVENTS : LIKWID_METRICS];
	struct schema *schema = schema_new(table->is_gpu ? "gpu" : "counter", block_name, NULL, 0);
	bool states_runtime = false;

	for (enum likwid_table_kind kind = 0; kind < LIKWID_TABLE_KINDS; kind++) {
		for (size_t row = 0; row < tables[kind].row_count; row++) {
			struct likwid_source source = { &tables[kind], row };
			const char *name = tables[kind].rows[row].name;

			if (is_runtime(name) && !layout->runtime.table)
				layout->runtime = source;
			if (kind == LIKWID_METRICS) {
				add_metric(layout, schema, name, source);
				states_runtime |= is_runtime(name);
			} else if (!is_runtime(name)) {
				add_field(layout, schema, source);
			}
		}
	}
	if (layout->runtime.table && !states_runtime)
		add_metric(layout, schema, LIKWID_RUNTIME, layout->runtime);
	layout->schema = catalog_keep_schema(catalog, schema);
	layout->columns = table;
}

static struct likwid_cell cell_of(struct likwid_source source, size_t column)
{
	if (!source.table)
		return (struct likwid_cell){ .state = STATE_MISSING };
	return likwid_table_cell(source.table, source.row, column);
}

static void add_row(struct block *block, const struct likwid_layout *layout, int cpu, size_t column)
{
	const struct schema *schema = block->schema;
	long double seconds = cell_of(layout->runtime, column).number;
	struct value *values =
		block_add_row(block, cpu, value_of_number(seconds, NS_DECIMALS).count);
	bool lacks_event = false;

	for (size_t i = 0; i < schema->field_count; i++) {
		struct likwid_cell cell = cell_of(layout->values[i], column);

		if (cell.state == STATE_OK)
			values[i] = value_of_count(cell.number, schema->fields[i].decimals);
		else
			lacks_event = true;
	}
	for (size_t i = schema->field_count; i < schema_width(schema); i++) {
		struct likwid_cell cell = cell_of(layout->values[i], column);

		/* LIKWID puts 0 into its formulas for an event that it did not count. */
		if (lacks_event && cell.state == STATE_OK && cell.number == 0)
			cell.state = STATE_MISSING;
		values[i] = value_of_precomputed((struct real){ (double)cell.number, cell.state });
	}
}

void likwid_run_add(struct likwid_run *run, const struct likwid_layout *layout)
{
	const struct likwid_table *table = layout->columns;
	const struct schema *schema = layout->schema;
	const char *name = schema->name;
	struct block *block = NULL;

	if (index_find(&run->names, span_of(name)) || run->value_count > RECORD_VALUES_MAX)
		likwid_run_give(run);
	index_entry(&run->names, span_of(name))->item = run;
	run->run.user_only = !layout->counts_kernel;
	for (size_t i = 0; i < table->column_count; i++) {
		const struct likwid_column *column = &table->columns[i];

		if (!block || strcmp(column->host, column[-1].host) != 0) {
			block = record_add_block(index_item(&run->hosts, span_of(column->host),
							    sizeof(struct record)),
						 schema, name);
			run->value_count += sizeof(*block) / sizeof(struct value);
		}
		add_row(block, layout, column->cpu, i);
		run->value_count += schema_width(schema);
	}
}

void likwid_run_give(struct likwid_run *run)
{
	for (size_t i = 0; i < run->hosts.count; i++) {
		const struct index_entry *entry = run->hosts.entries[i];
		struct record *rec = entry->item;
		struct run described = run->run;

		if (entry->key.length)
			span_copy(entry->key, described.host, sizeof(described.host));
		/* Regions may nest and groups alternate, so several say nothing of the whole. */
		for (size_t row = 0; rec->block_count == 1 && row < rec->blocks->row_count; row++)
			if (rec->blocks->rows[row].elapsed_ns > rec->elapsed_ns)
				rec->elapsed_ns = rec->blocks->rows[row].elapsed_ns;
		input_give(run->input,
			   (struct sample){ .run = origin_keep(run->input, &described, "LIKWID"),
					    .record = rec });
	}
	likwid_run_free(run);
}

static void free_record(void *rec)
{
	record_free(rec);
	free(rec);
}

void likwid_run_free(struct likwid_run *run)
{
	index_free(&run->hosts, free_record);
	index_free(&run->names, NULL);
	*run = (struct likwid_run){ .input = run->input, .run = run->run };
}
