#include "lib/log/tables.h"

#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/base/number.h"

#define FRAME_WIDTH 80

/* The blocks that share one set of tables: a group of counters, or all interfaces. */
struct section {
	const struct block *blocks;
	size_t block_count;
	const struct scope *shared; /* NULL for a group */
};

bool tables_show(const struct block *block)
{
	return block->schema->traits->is_group || block->schema->traits->shared_table;
}

static bool in_section(const struct section *section, const struct block *block)
{
	return !section->shared || block->schema->traits == section->shared;
}

static void add_columns(struct tables *tables, const struct block *block)
{
	size_t column = 0;

	tables->cpus = array_reserve(tables->cpus, &tables->cpu_capacity,
				     tables->cpu_count + block->row_count, sizeof(int));
	for (size_t row = 0; row < block->row_count; row++) {
		int cpu = block->rows[row].cpu;

		while (column < tables->cpu_count && tables->cpus[column] < cpu)
			column++;
		if (column < tables->cpu_count && tables->cpus[column] == cpu)
			continue;
		if (column < tables->cpu_count)
			memmove(&tables->cpus[column + 1], &tables->cpus[column],
				(tables->cpu_count - column) * sizeof(int));
		tables->cpu_count++;
		tables->cpus[column] = cpu;
	}
}

static void start_boxes(struct tables *tables, bool for_events)
{
	static const char *const stat_headings[] = { "Sum", "Min", "Max", "Avg" };
	struct box *boxes[] = { &tables->per_cpu, &tables->stat };
	size_t columns[] = { tables->cpu_count, ARRAY_SIZE(stat_headings) };

	for (size_t i = 0; i < ARRAY_SIZE(boxes); i++) {
		box_start(boxes[i], columns[i] + (for_events ? 2 : 1));
		box_add_text(boxes[i], for_events ? "Event" : "Metric");
		if (for_events)
			box_add_text(boxes[i], "Counter");
	}
	box_add_cpus(&tables->per_cpu, tables->cpus, tables->cpu_count);
	for (size_t i = 0; i < ARRAY_SIZE(stat_headings); i++)
		box_add_text(&tables->stat, stat_headings[i]);
}

/* An interface's rows read "ib0_RX_BYTES" and "ib0 RX bandwidth". `field` is NULL for a metric. */
static void add_labels(struct tables *tables, const struct section *section,
		       const struct block *block, const struct field *field, const char *name)
{
	struct buffer *text = &tables->per_cpu.text;
	size_t start = text->length, name_start;

	if (section->shared) {
		buffer_add_printable(text, block->name);
		buffer_add_char(text, field ? '_' : ' ');
	}
	name_start = text->length;
	buffer_add_printable(text, name);
	for (size_t i = name_start; section->shared && field && i < text->length; i++)
		if (text->data[i] >= 'a' && text->data[i] <= 'z')
			text->data[i] += 'A' - 'a';
	buffer_add_span(&tables->stat.text, span_after(buffer_span(text), start));
	buffer_add(&tables->stat.text, " STAT");
	box_end_text(&tables->per_cpu);
	box_end_text(&tables->stat);
	if (field) {
		box_add_text(&tables->per_cpu, field->counter ? field->counter : "-");
		box_add_text(&tables->stat, field->counter ? field->counter : "-");
	}
}

static void add_statistics(struct box *box, const struct box_statistics *stats, bool has_sum)
{
	enum state state = stats->count ? STATE_OK : STATE_MISSING;
	const struct real cells[] = {
		{ stats->sum, has_sum ? state : STATE_UNDEFINED },
		{ stats->min, state },
		{ stats->max, state },
		{ stats->sum / (double)stats->count, state },
	};

	box_add_reals(box, cells, 1, ARRAY_SIZE(cells), &(struct box_statistics){ 0 });
}

/* The cells of `count` rows, from `row` on. */
static void add_cells(struct tables *tables, const struct block *block, const struct field *field,
		      size_t index, size_t row, size_t count, struct box_statistics *stats)
{
	size_t metrics = block->schema->metric_count;

	if (field)
		box_add_fields(&tables->per_cpu, field, block_values(block, row) + index,
			       schema_width(block->schema), count, stats);
	else
		box_add_reals(&tables->per_cpu, &tables->metrics[row * metrics + index], metrics,
			      count, stats);
}

/* One line of both boxes, for the field or metric with this index. */
static void add_line(struct tables *tables, const struct section *section,
		     const struct block *block, bool is_event, size_t index)
{
	const struct field *field = is_event ? &block->schema->fields[index] : NULL;
	const char *name = field ? field->name : block->schema->metrics[index].name;
	/* As a rule the block has a row for every column, and they go in at once. */
	size_t step = block->row_count == tables->cpu_count ? block->row_count : 1, row = 0;
	struct box_statistics stats = { 0 };

	add_labels(tables, section, block, field, name);
	for (size_t column = 0; column < tables->cpu_count; column += step) {
		if (row < block->row_count && block->rows[row].cpu == tables->cpus[column]) {
			add_cells(tables, block, field, index, row, step, &stats);
			row += step;
		} else {
			box_add_text(&tables->per_cpu, "-");
		}
	}
	add_statistics(&tables->stat, &stats, !field || field->across == ACROSS_SUM);
}

static bool repeats_row_before(const struct block *block, size_t row)
{
	size_t width = schema_width(block->schema);
	const struct value *values = block_values(block, row), *before = values - width;

	for (size_t i = 0; i < width; i++)
		if (values[i].count != before[i].count || values[i].state != before[i].state)
			return false;
	return block->rows[row].elapsed_ns == block->rows[row - 1].elapsed_ns;
}

static void evaluate_block(struct tables *tables, const struct run *run, const struct block *block)
{
	size_t count = block->schema->metric_count;

	tables->metrics = array_reserve(tables->metrics, &tables->metric_capacity,
					block->row_count * count, sizeof(*tables->metrics));
	for (size_t row = 0; row < block->row_count; row++) {
		struct real *metrics = &tables->metrics[row * count];

		/* Most CPUs of a large node handle none of an interface's packets. */
		if (row && repeats_row_before(block, row))
			memcpy(metrics, metrics - count, count * sizeof(*metrics));
		else
			metrics_evaluate(run, block->schema, block_values(block, row),
					 block->rows[row].elapsed_ns, metrics);
	}
}

static void add_table_pair(struct tables *tables, const struct run *run,
			   const struct section *section, bool for_events, struct buffer *out)
{
	start_boxes(tables, for_events);
	for (size_t i = 0; i < section->block_count; i++) {
		const struct block *block = &section->blocks[i];
		const struct schema *schema = block->schema;
		size_t lines = for_events ? schema->field_count : schema->metric_count;

		if (!in_section(section, block))
			continue;
		if (!for_events)
			evaluate_block(tables, run, block);
		for (size_t line = 0; line < lines; line++)
			add_line(tables, section, block, for_events, line);
	}
	if (tables->per_cpu.row_count == 1)
		return;
	box_draw(&tables->per_cpu, out);
	if (tables->cpu_count > 1)
		box_draw(&tables->stat, out);
}

static void add_rule(struct buffer *out)
{
	buffer_add_repeated(out, '-', FRAME_WIDTH);
	buffer_add_char(out, '\n');
}

static void add_frame(const struct run *run, struct buffer *out)
{
	add_rule(out);
	buffer_add(out, "CPU name:\t");
	buffer_add_printable(out, run->cpu_name);
	buffer_add(out, "\nCPU type:\t");
	buffer_add_printable(out, run->cpu_type);
	buffer_add(out, "\nCPU clock:\t");
	if (run->clock_hz)
		buffer_add_decimal(out, (run->clock_hz + 5000000) / 10000000, 2);
	buffer_add(out, run->clock_hz ? " GHz\n" : "-\n");
	add_rule(out);
}

static void add_section(struct tables *tables, const struct run *run, const struct section *section,
			unsigned *sections_shown, struct buffer *out)
{
	unsigned states;

	tables->cpu_count = 0;
	for (size_t i = 0; i < section->block_count; i++)
		if (in_section(section, &section->blocks[i]))
			add_columns(tables, &section->blocks[i]);
	if (!tables->cpu_count)
		return;
	if (!(*sections_shown)++)
		add_frame(run, out);
	buffer_add(out, "Group ");
	buffer_add_u64(out, *sections_shown);
	buffer_add(out, ": ");
	buffer_add_printable(out, section->shared ? section->shared->shared_table :
						    section->blocks->name);
	buffer_add_char(out, '\n');
	add_table_pair(tables, run, section, true, out);
	states = tables->per_cpu.states;
	add_table_pair(tables, run, section, false, out);
	if (states & 1U << STATE_SCALED)
		buffer_add(
			out,
			"NOTE scaled: some counts above were multiplexed, and are estimates\n\n");
	if (states & 1U << STATE_PARTIAL)
		buffer_add(out, "NOTE partial: some counts above cover only part of the time\n\n");
}

void tables_add(struct tables *tables, const struct run *run, const struct record *rec,
		struct buffer *out)
{
	unsigned sections_shown = 0;

	for (size_t i = 0; i < rec->block_count; i++)
		if (rec->blocks[i].schema->traits->is_group)
			add_section(tables, run, &(struct section){ &rec->blocks[i], 1, NULL },
				    &sections_shown, out);
	for (const struct scope *scope = scopes; scope->name; scope++)
		if (scope->shared_table)
			add_section(tables, run,
				    &(struct section){ rec->blocks, rec->block_count, scope },
				    &sections_shown, out);
}

void tables_free(struct tables *tables)
{
	box_free(&tables->per_cpu);
	box_free(&tables->stat);
	free(tables->cpus);
	free(tables->metrics);
	*tables = (struct tables){ 0 };
}
