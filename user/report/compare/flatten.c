#include "report/compare/flatten.h"

#include "lib/base/alloc.h"
#include "lib/model/job.h"
#include "report/import/perf_name.h"
#include "report/read/rows.h"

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

static void add_figure(struct figures *figures, struct figure figure, size_t row_start)
{
	if (figure.state == STATE_ELSEWHERE)
		return;
	figure.starts_row = figures->count == row_start;
	*ARRAY_APPEND(figures->items, figures->count, figures->capacity) = figure;
}

static void add_row(struct figures *figures, const struct rows *row, const char *host,
		    bool since_boot)
{
	const struct block *block = row->block;
	const struct schema *schema = block->schema;
	struct figure common = { .host = host,
				 .scope = schema->scope,
				 .name = block->name,
				 .cpu = row->cpu,
				 .since_boot = since_boot,
				 .is_event = strcmp(schema->scope, "counter") == 0 };
	size_t row_start = figures->count;

	common.user_only = row->run->user_only && common.is_event;
	if (row->cpu == WHOLE_NODE && rows_are_of_cpus(block) && !block_is_of_job(block))
		common.cpu_count = (unsigned)block->row_count;
	for (size_t i = 0; i < schema->field_count; i++) {
		const struct field *field = &schema->fields[i];
		struct figure figure = common;

		figure.metric = name_without_counter(field);
		figure.user_only |= figure.is_event && perf_name_parse(figure.metric).user_only;
		figure.is_field = true;
		figure.is_summable = field->kind == FIELD_COUNT;
		figure.since_boot &= figure.is_summable;
		figure.count = row->values[i].count;
		figure.decimals = (uint8_t)field->decimals;
		figure.state = row->values[i].state;
		add_figure(figures, figure, row_start);
	}
	for (size_t i = 0; i < rows_metric_count(schema); i++) {
		struct figure figure = common;

		figure.metric = span_of(schema->metrics[i].name);
		figure.number = row->metrics[i].number;
		figure.state = row->metrics[i].state;
		add_figure(figures, figure, row_start);
	}
}

static void add_record(struct figures *figures, const struct side *side, const struct total *total,
		       bool since_boot)
{
	const struct record *rec = since_boot ? &total->since_boot : &total->sum.record;
	struct rows row;

	for (size_t i = 0; i < rec->block_count; i++) {
		if (side->selection->node_only) {
			rows_of_node(&row, total->run, &rec->blocks[i]);
			add_row(figures, &row, total->host, since_boot);
			continue;
		}
		for (rows_start(&row, total->run, &rec->blocks[i]); rows_next(&row);)
			add_row(figures, &row, total->host, since_boot);
	}
}

void figures_of_side(struct figures *figures, const struct side *side)
{
	for (size_t i = 0; i < side->totals.hosts.count; i++) {
		add_record(figures, side, side->totals.hosts.entries[i]->item, false);
		add_record(figures, side, side->totals.hosts.entries[i]->item, true);
	}
}

void figure_absorb(struct figure *figure, struct figure *repeat)
{
	struct value sum = value_none(STATE_UNDEFINED);

	if (figure->is_summable && repeat->is_summable && figure->decimals == repeat->decimals)
		sum = value_sum((struct value){ figure->count, figure->state },
				(struct value){ repeat->count, repeat->state });
	figure->count = sum.count;
	figure->state = sum.state;
	repeat->state = STATE_ELSEWHERE;
}
