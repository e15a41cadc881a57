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

static void add_entry(struct entries *entries, struct entry entry, size_t row_start)
{
	if (entry.state == STATE_ELSEWHERE)
		return;
	entry.starts_row = entries->count == row_start;
	*ARRAY_APPEND(entries->items, entries->count, entries->capacity) = entry;
}

static void add_row(struct entries *entries, const struct rows *row, const char *host,
		    bool since_boot)
{
	const struct block *block = row->block;
	const struct schema *schema = block->schema;
	struct entry common = { .host = host,
				.scope = schema->scope,
				.name = block->name,
				.cpu = row->cpu,
				.since_boot = since_boot,
				.is_event = schema->traits->is_group };
	size_t row_start = entries->count;

	common.user_only = row->run->user_only && common.is_event;
	if (row->cpu == WHOLE_NODE && rows_are_of_cpus(block) && !block_is_of_job(block))
		common.cpu_count = (unsigned)block->row_count;
	for (size_t i = 0; i < schema->field_count; i++) {
		const struct field *field = &schema->fields[i];
		struct entry entry = common;

		entry.metric = name_without_counter(field);
		entry.user_only |= entry.is_event && perf_name_parse(entry.metric).user_only;
		entry.is_field = true;
		entry.is_summable = field->kind == FIELD_COUNT;
		entry.since_boot &= entry.is_summable;
		entry.count = row->values[i].count;
		entry.decimals = (uint8_t)field->decimals;
		entry.state = row->values[i].state;
		add_entry(entries, entry, row_start);
	}
	for (size_t i = 0; i < rows_metric_count(schema); i++) {
		struct entry entry = common;

		entry.metric = span_of(schema->metrics[i].name);
		entry.number = row->metrics[i].number;
		entry.state = row->metrics[i].state;
		add_entry(entries, entry, row_start);
	}
}

static void add_record(struct entries *entries, const struct side *side, const struct total *total,
		       bool since_boot)
{
	const struct record *rec = since_boot ? &total->since_boot : &total->sum.record;
	const struct block *figures = figure_rows_of(
		side->figures,
		&(struct sample){ .run = total->run, .record = rec, .since_boot = since_boot });
	struct rows row;

	if (figures) {
		rows_of_node(&row, total->run, figures);
		add_row(entries, &row, total->host, since_boot);
	}
	for (size_t i = 0; i < rec->block_count; i++) {
		if (!selection_has_scope(side->selection, rec->blocks[i].schema->scope))
			continue;
		if (side->selection->node_only) {
			rows_of_node(&row, total->run, &rec->blocks[i]);
			add_row(entries, &row, total->host, since_boot);
			continue;
		}
		for (rows_start(&row, total->run, &rec->blocks[i]); rows_next(&row);)
			add_row(entries, &row, total->host, since_boot);
	}
}

void entries_of_side(struct entries *entries, const struct side *side)
{
	for (size_t i = 0; i < side->totals.hosts.count; i++) {
		add_record(entries, side, side->totals.hosts.entries[i]->item, false);
		add_record(entries, side, side->totals.hosts.entries[i]->item, true);
	}
}

void entry_absorb(struct entry *entry, struct entry *repeat)
{
	struct value sum = value_none(STATE_UNDEFINED);

	if (entry->is_summable && repeat->is_summable && entry->decimals == repeat->decimals)
		sum = value_sum((struct value){ entry->count, entry->state },
				(struct value){ repeat->count, repeat->state });
	entry->count = sum.count;
	entry->state = sum.state;
	repeat->state = STATE_ELSEWHERE;
}
