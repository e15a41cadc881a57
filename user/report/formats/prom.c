/* Prometheus's text format, of each host's latest state. */
#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/base/quote.h"
#include "report/analysis/latest.h"
#include "report/formats/columns.h"
#include "report/formats/format.h"

#define MS_DECIMALS 3

/* The series of one metric name must stand together, whichever hosts they are of. */
struct family {
	struct member {
		const struct instance *instance;
		const struct column *column;
	} * members;
	size_t count;
	size_t capacity;
	bool per_cpu;
};

struct prom {
	struct output *out;
	struct column_cache columns;
	struct latest latest;
	struct buffer key;
	bool is_published;
};

static bool has_suffix(struct span name, const char *suffix)
{
	return name.length >= strlen(suffix) &&
	       span_is(span_after(name, name.length - strlen(suffix)), suffix);
}

/* Names that users choose, those of events above all, go into a label and stay as they are. */
static bool is_in_label(const struct schema *schema, const struct field *field)
{
	return !field || field->encoding || schema->traits->is_group || !field->name[0] ||
	       field->name[strspn(field->name, "abcdefghijklmnopqrstuvwxyz0123456789_")] ||
	       has_suffix(span_of(field->name), "_total");
}

static bool is_counter(const struct column *column)
{
	return column->field && column->field->kind == FIELD_COUNT;
}

/* The label is the family's name. Prometheus's rules forbid "_s" in it. */
static void lay_out(const void *context, const struct schema *schema, struct column *column)
{
	struct buffer *name = &column->label;

	buffer_printf(name, "bpfsample_%s_", schema->traits->series ?: schema->scope);
	if (!column->field)
		buffer_add(name, "metric");
	else if (is_in_label(schema, column->field))
		buffer_add(name, is_counter(column) ? "events" : "level");
	else
		buffer_add(name, column->name);
	if (has_suffix(buffer_span(name), "_s"))
		buffer_add(name, has_suffix(buffer_span(name), "_per_s") ? "econd" : "econds");
	if (is_counter(column))
		buffer_add(name, "_total");
}

static void *begin(const struct report *report)
{
	struct prom *prom = xcalloc(1, sizeof(*prom));

	prom->out = report->out;
	prom->columns = (struct column_cache){ .selection = report->selection, .lay_out = lay_out };
	output_use_versions(prom->out);
	return prom;
}

static void take(void *state, const struct sample *sample)
{
	struct prom *prom = state;

	latest_take(&prom->latest, sample);
	prom->is_published = false;
}

static void add_heading(struct buffer *out, const char *name, const char *type, const char *help)
{
	buffer_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void add_label(struct buffer *out, const char *key, const char *value)
{
	if (!value[0])
		return;
	buffer_add_char(out, ',');
	buffer_add(out, key);
	buffer_add_char(out, '=');
	quote_prom(out, value);
}

/* Leaves the braces open. */
static void start_series(struct buffer *out, const char *family, const struct instance *instance,
			 int cpu)
{
	buffer_add(out, family);
	buffer_add(out, "{host=");
	quote_prom(out, instance->host->name);
	add_label(out, "name", instance->latest.name);
	if (cpu != WHOLE_NODE) {
		buffer_add(out, ",cpu=\"");
		buffer_add_u64(out, (uint64_t)cpu);
		buffer_add_char(out, '"');
	}
}

/* A value with no number in the latest interval has no series: a flat one would read as 0. */
static void add_member(struct buffer *out, const char *family, bool per_cpu, struct member member)
{
	const struct column *column = member.column;
	const struct instance *instance = member.instance;
	size_t sum_row = 0;
	struct rows row;

	for (rows_start(&row, instance->run, &instance->latest); rows_next(&row);) {
		/* A node's count beside its CPUs' would make sum() count twice. */
		bool is_wanted = column->field ?
					 (row.cpu != WHOLE_NODE) == rows_are_of_cpus(row.block) :
					 (row.cpu != WHOLE_NODE) == per_cpu;

		if (!is_wanted || !state_has_number(column_state(column, &row)))
			continue;
		while (instance->sum.rows[sum_row].cpu < row.cpu)
			sum_row++;
		if (is_counter(column))
			row.values = block_values(&instance->sum, sum_row);
		if (!state_has_number(column_state(column, &row)))
			continue;
		start_series(out, family, instance, row.cpu);
		if (is_in_label(row.block->schema, column->field))
			add_label(out, "metric", column->name);
		buffer_add(out, "} ");
		out->length += column_format(buffer_reserve(out, NUMBER_MAX), column, &row);
		buffer_add_char(out, '\n');
	}
}

static void add_family(struct prom *prom, const char *name, const struct family *family)
{
	const struct column *column = family->members[0].column;

	if (is_counter(column))
		add_heading(&prom->out->text, name, "counter", "Summed over the records read.");
	else
		add_heading(&prom->out->text, name, "gauge",
			    column->field ? "As read at the end of the latest record." :
					    "Worked out over the latest record.");
	for (size_t i = 0; i < family->count; i++) {
		add_member(&prom->out->text, name, family->per_cpu, family->members[i]);
		output_spill(prom->out);
	}
}

static void join_family(struct prom *prom, struct index *families, bool per_cpu,
			struct member member)
{
	struct family *family;

	buffer_clear(&prom->key);
	buffer_add_span(&prom->key, buffer_span(&member.column->label));
	buffer_add(&prom->key, per_cpu ? "_per_cpu" : "");
	family = index_item(families, buffer_span(&prom->key), sizeof(*family));
	family->per_cpu = per_cpu;
	*ARRAY_APPEND(family->members, family->count, family->capacity) = member;
}

static void join_families(struct prom *prom, const struct instance *instance, void *families)
{
	const struct columns *columns = columns_of(&prom->columns, instance->latest.schema);

	for (size_t i = 0; i < columns->count; i++) {
		struct member member = { instance, &columns->items[i] };

		if (member.column->is_repeat)
			continue;
		join_family(prom, families, false, member);
		if (!member.column->field && rows_are_of_cpus(&instance->latest))
			join_family(prom, families, true, member);
	}
}

static void add_doubts(struct prom *prom, const struct instance *instance, void *family)
{
	const struct columns *columns = columns_of(&prom->columns, instance->latest.schema);
	struct buffer *out = &prom->out->text;
	struct rows row;

	for (rows_start(&row, instance->run, &instance->latest); rows_next(&row);) {
		for (size_t i = 0; i < columns->count; i++) {
			enum state state = column_state(&columns->items[i], &row);

			if (!column_is_in_doubt(&columns->items[i], state))
				continue;
			start_series(out, family, instance, row.cpu);
			add_label(out, "scope", row.block->schema->scope);
			add_label(out, "metric", columns->items[i].name);
			add_label(out, "state", state_name(state));
			buffer_add(out, "} 1\n");
		}
		output_spill(prom->out);
	}
}

static void for_each_instance(struct prom *prom,
			      void (*visit)(struct prom *, const struct instance *, void *context),
			      void *context)
{
	for (size_t i = 0; i < prom->latest.hosts.count; i++) {
		const struct host *host = prom->latest.hosts.entries[i]->item;

		for (size_t j = 0; !host->is_silent && j < host->instances.count; j++)
			visit(prom, host->instances.entries[j]->item, context);
	}
}

static void add_record_times(struct prom *prom)
{
	const char *family = "bpfsample_last_record_timestamp_seconds";
	struct buffer *out = &prom->out->text;

	add_heading(out, family, "gauge", "When the latest record ended.");
	for (size_t i = 0; i < prom->latest.hosts.count; i++) {
		const struct host *host = prom->latest.hosts.entries[i]->item;

		if (!host->end_ms)
			continue;
		buffer_printf(out, "%s{host=", family);
		quote_prom(out, host->name);
		buffer_add(out, "} ");
		buffer_add_decimal(out, host->end_ms, MS_DECIMALS);
		buffer_add_char(out, '\n');
	}
}

static void free_family(void *family)
{
	free(((struct family *)family)->members);
	free(family);
}

static void publish(struct prom *prom)
{
	struct index families = { 0 };
	char doubt[] = "bpfsample_doubt";

	if (prom->is_published)
		return;
	add_record_times(prom);
	for_each_instance(prom, join_families, &families);
	for (size_t i = 0; i < families.count; i++)
		add_family(prom, families.entries[i]->key.data, families.entries[i]->item);
	index_free(&families, free_family);
	add_heading(&prom->out->text, doubt, "gauge",
		    "A value of the latest record that is an estimate or has no number.");
	for_each_instance(prom, add_doubts, doubt);
	output_publish(prom->out);
	prom->is_published = true;
}

static void refresh(void *state)
{
	struct prom *prom = state;

	if (latest_note_silence(&prom->latest))
		prom->is_published = false;
	publish(prom);
}

static void end(void *state)
{
	struct prom *prom = state;

	publish(prom);
	latest_free(&prom->latest);
	column_cache_free(&prom->columns);
	buffer_free(&prom->key);
	free(prom);
}

const struct format prom_format = {
	.name = "prom",
	.begin = begin,
	.take = take,
	.pause = refresh,
	.end = end,
};
