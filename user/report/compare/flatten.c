#include "report/compare/flatten.h"

#include <fnmatch.h>
#include <math.h>

#include "lib/base/alloc.h"
#include "lib/base/number.h"
#include "lib/model/job.h"
#include "lib/model/layers.h"
#include "report/import/cells.h"
#include "report/import/perf_name.h"
#include "report/read/origin.h"
#include "report/read/rows.h"

#define KERNEL_TIME "system_s+irq_s+softirq_s"
#define MEAN_DECIMALS 4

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

/* On a hybrid CPU, perf splits an event into cpu_core/NAME/ and cpu_atom/NAME/. */
static bool take_hybrid_event(struct span *metric)
{
	struct span event = perf_name_parse(*metric).event;

	if ((!span_starts(event, "cpu_core/") && !span_starts(event, "cpu_atom/")) ||
	    event.length <= strlen("cpu_core//") || event.data[event.length - 1] != '/')
		return false;
	*metric = (struct span){ event.data + strlen("cpu_core/"),
				 event.length - strlen("cpu_core//") };
	return true;
}

/* Derived entries of one name are summed when rows are paired. */
static void add_field(struct entries *entries, const struct block *block, struct entry entry,
		      size_t row_start)
{
	bool is_kernel_time = block_has_scope(block, "time") &&
			      (span_is(entry.metric, "system_s") ||
			       span_is(entry.metric, "irq_s") ||
			       span_is(entry.metric, "softirq_s"));

	/* sar's default table has only the sum of the three. */
	if (!is_kernel_time || schema_find_field(block->schema, "irq_s") >= 0) {
		add_entry(entries, entry, row_start);
		entry.is_derived = true;
	}
	if (is_kernel_time)
		entry.metric = span_of(KERNEL_TIME);
	if (is_kernel_time || (entry.is_event && take_hybrid_event(&entry.metric)))
		add_entry(entries, entry, row_start);
}

/* `common` has the host, the name and what kind of row it is. The counts are divided among `cpus`.
 */
static void add_row(struct entries *entries, const struct rows *row, struct entry common,
		    double cpus)
{
	const struct block *block = row->block;
	const struct schema *schema = block->schema;
	size_t row_start = entries->count;

	common.scope = schema->scope;
	common.block_name = block->name;
	common.name = common.name ?: block->name;
	common.cpu = row->cpu;
	common.is_event = schema->traits->is_group;
	common.user_only = row->run->user_only && common.is_event;
	if (row->cpu == WHOLE_NODE && rows_are_of_cpus(block) && !block_is_of_job(block))
		common.cpu_count = (unsigned)block->row_count;
	for (size_t i = 0; i < schema->field_count; i++) {
		const struct field *field = &schema->fields[i];
		struct entry entry = common;

		entry.field_name = field->name;
		entry.unit = field->unit;
		entry.metric = name_without_counter(field);
		entry.user_only |= entry.is_event && perf_name_parse(entry.metric).user_only;
		entry.is_field = true;
		entry.is_summable = field->kind == FIELD_COUNT;
		entry.since_boot &= entry.is_summable;
		entry.count = row->values[i].count;
		entry.decimals = (uint8_t)field->decimals;
		entry.state = row->values[i].state;
		if (cpus > 1) {
			entry.count =
				value_of_number(entry_number(&entry) / cpus, MEAN_DECIMALS).count;
			entry.decimals = MEAN_DECIMALS;
		}
		add_field(entries, block, entry, row_start);
	}
	for (size_t i = 0; i < rows_metric_count(schema); i++) {
		struct entry entry = common;

		entry.field_name = schema->metrics[i].name;
		entry.metric = span_of(entry.field_name);
		entry.is_ratio = block_has_scope(block, FIGURE_SCOPE) && figure_table[i].per;
		entry.number = row->metrics[i].number;
		entry.state = row->metrics[i].state;
		add_entry(entries, entry, row_start);
	}
}

/* For a tool that gives the time of the average CPU. */
static void add_mean_cpu(struct entries *entries, const struct total *total,
			 const struct block *block)
{
	double cpus = (double)block->row_count;
	struct rows row;

	rows_of_node(&row, total->run, block);
	if (!rows_are_of_cpus(block) && row.elapsed_ns)
		cpus = round(seconds_of_ticks(block->schema, row.values) * 1e9 /
			     (double)row.elapsed_ns);
	add_row(entries, &row,
		(struct entry){ .host = total->host, .name = ORIGIN_MEAN_CPU, .is_derived = true },
		cpus);
}

/* It takes these for real networks, and leaves out their VLANs and children. */
static bool is_in_collectl_total(const char *interface)
{
	static const char *const patterns[] = { "eth*", "hed*", "ib*", "em*", "en*", "p[0-9]p*" };

	for (size_t i = 0; i < ARRAY_SIZE(patterns); i++)
		if (fnmatch(patterns[i], interface, 0) == 0)
			return !strchr(interface, '.');
	return false;
}

/* For a tool that gives only the sum of its interfaces or disks. */
static void add_all_devices(struct entries *entries, const struct side *side,
			    const struct total *total, const char *scope)
{
	const struct record *rec = &total->sum.record;
	AUTO_FREE const struct block **blocks = xcalloc(rec->block_count + 1, sizeof(void *));
	size_t count = 0;
	struct rows row;

	for (size_t i = 0; i < rec->block_count; i++) {
		if (!block_has_scope(&rec->blocks[i], scope))
			continue;
		if (strcmp(rec->blocks[i].name, ORIGIN_ALL_DEVICES) == 0)
			return;
		if (strcmp(scope, "netdev") != 0 || is_in_collectl_total(rec->blocks[i].name))
			blocks[count++] = &rec->blocks[i];
	}
	count = selection_has_scope(side->selection, scope) ? layers_drop_stacked(blocks, count) :
							      0;
	for (size_t i = 0; i < count; i++) {
		rows_of_node(&row, total->run, blocks[i]);
		add_row(entries, &row,
			(struct entry){ .host = total->host,
					.name = ORIGIN_ALL_DEVICES,
					.is_derived = true },
			1);
	}
}

static void add_record(struct entries *entries, const struct side *side, const struct total *total,
		       bool since_boot)
{
	const struct record *rec = since_boot ? &total->since_boot : &total->sum.record;
	const struct block *figures = figure_rows_of(
		side->figures,
		&(struct sample){ .run = total->run, .record = rec, .since_boot = since_boot });
	struct entry common = { .host = total->host, .since_boot = since_boot };
	struct rows row;

	if (figures) {
		rows_of_node(&row, total->run, figures);
		add_row(entries, &row, common, 1);
	}
	for (size_t i = 0; i < rec->block_count; i++) {
		const struct block *block = &rec->blocks[i];

		if (!selection_has_scope(side->selection, block->schema->scope))
			continue;
		if (block_has_scope(block, "time") && !since_boot && !block->name[0])
			add_mean_cpu(entries, total, block);
		if (side->selection->node_only) {
			rows_of_node(&row, total->run, block);
			add_row(entries, &row, common, 1);
			continue;
		}
		for (rows_start(&row, total->run, block); rows_next(&row);)
			add_row(entries, &row, common, 1);
	}
}

void entries_of_totals(struct entries *entries, const struct side *side,
		       const struct totals *totals)
{
	for (size_t i = 0; i < totals->hosts.count; i++) {
		const struct total *total = totals->hosts.entries[i]->item;

		add_record(entries, side, total, false);
		add_all_devices(entries, side, total, "netdev");
		add_all_devices(entries, side, total, "disk");
		add_record(entries, side, total, true);
	}
}

long double entry_number(const struct entry *entry)
{
	return entry->is_field ? (long double)entry->count / power_of_ten(entry->decimals) :
				 entry->number;
}

void entry_absorb(struct entry *entry, struct entry *repeat)
{
	struct value sum = value_none(STATE_UNDEFINED);

	if (entry->is_summable && repeat->is_summable && entry->decimals == repeat->decimals)
		sum = value_sum((struct value){ entry->count, entry->state },
				(struct value){ repeat->count, repeat->state });
	entry->count = sum.count;
	entry->state = sum.state;
	entry->uncertainty += repeat->uncertainty;
	repeat->state = STATE_ELSEWHERE;
}
