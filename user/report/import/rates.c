#include "report/import/rates.h"

#include <ctype.h>
#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/cpuset.h"
#include "lib/model/layers.h"
#include "report/import/rate_columns.h"
#include "report/read/origin.h"

/* sar lists a day table by table, so all of it is held: 1 GiB, or 96 CPUs every second. */
#define HELD_MAX (1 << 26)
#define INSTANCES_MAX RECORD_BLOCKS_MAX
#define UNREAD_NAMES_MAX_BYTES 510
#define SECONDS_DECIMALS 4 /* a hundredth of a percent of a second */
#define TICKS_PER_S 1e4
#define SHARE_MAX 1.01
/* The limit of a CPU's time does not hold for the node's. */
#define NODE_TIME_MAX "8192*time"

struct rate_number {
	double number;
	float rounding;
	uint16_t instance;
	uint8_t field, kind;
};

struct rate_instance {
	enum rate_scope scope;
	int cpu;
	uint16_t position;
	const char *name;
	/* Of the interval being given. */
	unsigned fields; /* a bit for each that it has */
	bool is_without_guests;
	struct sum {
		double number, rounding;
		unsigned count;
	} sums[RATE_FIELDS_MAX];
};

/* A column as callers know it holds its row of rate_columns and its field. */
static const struct rate_column *row_of(int column)
{
	return &rate_columns[column / RATE_FIELDS_MAX];
}

static void list_columns(struct rates *rates)
{
	for (size_t i = 0; i < rate_column_count; i++) {
		const struct rate_column *row = &rate_columns[i];
		struct span names = span_of(row->names), name;
		size_t field = 0;

		while (strcmp(rate_scopes[row->scope].fields[field], row->field) != 0)
			field++;
		while ((name = span_take_word(&names)).length) {
			const char *dot = memchr(name.data, '.', name.length);

			*(int *)index_item(&rates->columns, name, sizeof(int)) =
				(int)(i * RATE_FIELDS_MAX + field);
			if (dot)
				index_item(&rates->sections,
					   (struct span){ name.data,
							  (size_t)(dot - name.data) + 1 },
					   1);
		}
	}
}

static struct span column_key(struct buffer *key, struct span section, struct span name)
{
	buffer_clear(key);
	buffer_add_span(key, section);
	if (section.length)
		buffer_add_char(key, '.');
	buffer_add_span(key, name);
	for (size_t i = 0; i < key->length; i++)
		key->data[i] = (char)tolower((unsigned char)key->data[i]);
	return buffer_span(key);
}

int rates_find_column(struct rates *rates, struct span section, struct span name)
{
	const int *column;

	if (!rates->columns.count)
		list_columns(rates);
	column = index_find(&rates->columns, column_key(&rates->key, section, name));
	return column ? *column : RATES_NO_COLUMN;
}

struct rate_instance *rates_find_instance(struct rates *rates, int column, struct span name)
{
	enum rate_scope scope = row_of(column)->scope;
	struct rate_instance *instance;
	struct index_entry *entry;
	int cpu = WHOLE_NODE;
	uint64_t number;

	if (scope == RATE_TIME)
		take_prefix(&name, "cpu");
	if (scope == RATE_TIME && span_to_u64(name, &number) && number < CPUS_MAX)
		cpu = (int)number;
	else if (name.length >= NAME_MAX_BYTES ||
		 (scope == RATE_TIME && name.length && !span_is_any_case(name, "all") &&
		  !span_is(name, "-1")))
		return NULL;
	buffer_clear(&rates->key);
	buffer_add_char(&rates->key, (char)scope);
	if (scope == RATE_TIME)
		buffer_add_span(&rates->key, KEY_OF((uint64_t)cpu));
	else if (scope != RATE_MEMORY)
		buffer_add_span(&rates->key, name.length && !span_is(name, "-") ?
						     name :
						     span_of(ORIGIN_ALL_DEVICES));
	instance = index_find(&rates->instances, buffer_span(&rates->key));
	if (instance)
		return instance;
	if (rates->instances.count == INSTANCES_MAX) {
		if (!rates->input->stopped)
			origin_refuse_excess(rates->input, "CPUs, interfaces and disks",
					     INSTANCES_MAX);
		return NULL;
	}
	entry = index_entry(&rates->instances, buffer_span(&rates->key));
	entry->item = instance = xcalloc(1, sizeof(*instance));
	*instance = (struct rate_instance){ .scope = scope,
					    .cpu = cpu,
					    .position = (uint16_t)(rates->instances.count - 1),
					    .name = scope == RATE_TIME ? "" : entry->key.data + 1 };
	return instance;
}

void rates_select(struct rates *rates, struct period period)
{
	if (rates->interval && rates->interval->period.end_ms == period.end_ms &&
	    rates->interval->period.start_ms == period.start_ms)
		return;
	if (rates->input->wants_one_sample && rates->run.host[0])
		rates_give(rates);
	rates->interval = index_item(&rates->intervals, KEY_OF(period.start_ms, period.end_ms),
				     sizeof(struct rate_interval));
	rates->interval->period = period;
}

void rates_add(struct rates *rates, struct rate_instance *instance, int column,
	       const struct shown_number *number)
{
	struct rate_interval *interval = rates->interval;
	double factor = number->is_bytes ? 1 : row_of(column)->factor;

	/* Only a heading that no tool writes mixes the scopes in one row. */
	if (!instance || instance->scope != row_of(column)->scope)
		return;
	if (++rates->held_count == HELD_MAX)
		origin_refuse_excess(rates->input, "numbers a day", HELD_MAX);
	*ARRAY_APPEND(interval->numbers, interval->count, interval->capacity) =
		(struct rate_number){ number->value * factor, (float)(number->rounding * factor),
				      instance->position, (uint8_t)(column % RATE_FIELDS_MAX),
				      (uint8_t)row_of(column)->kind };
}

void rates_set_host(struct rates *rates, struct span host)
{
	if (span_is(host, rates->run.host))
		return;
	rates_give(rates);
	rates->cpu_count = 0;
	rates->kept_run = NULL;
	span_copy(host, rates->run.host, sizeof(rates->run.host));
}

void rates_set_cpu_count(struct rates *rates, struct span count)
{
	if (!span_take_u64(&count, &rates->cpu_count) || rates->cpu_count > CPUS_MAX)
		rates->cpu_count = 0;
}

void rates_leave_out(struct rates *rates, struct span section, struct span column)
{
	if (section.length &&
	    !index_find(&rates->sections, column_key(&rates->key, section, span_of(""))))
		column = section;
	rates->unread_line_number = rates->unread_line_number ?: rates->input->lines.number;
	index_entry(&rates->unread, column);
}

static const struct schema *schema_of(struct rates *rates, const struct rate_instance *instance)
{
	const struct rate_scope_fields *all = &rate_scopes[instance->scope];
	bool is_node_time = instance->scope == RATE_TIME && instance->cpu == WHOLE_NODE;
	struct index_entry *entry = index_entry(
		&rates->schemas, KEY_OF(instance->scope, instance->fields, is_node_time));
	struct schema *schema;

	if (entry->item)
		return entry->item;
	schema = schema_new(all->scope, NULL, NULL, 0);
	for (size_t i = 0; i < RATE_FIELDS_MAX; i++) {
		struct field field = { .name = all->fields[i],
				       .at_most = is_node_time ? NODE_TIME_MAX : NULL };

		if (!(instance->fields & 1U << i))
			continue;
		if (instance->scope == RATE_MEMORY)
			field.kind = FIELD_LEVEL;
		else if (strcmp(strchrnul(field.name, '\0') - 2, "_s") == 0)
			field.decimals = SECONDS_DECIMALS;
		schema_add_field(schema, &field);
	}
	entry->item = (void *)catalog_keep_schema(rates->input->catalog, schema);
	return entry->item;
}

static int compare_instances(const void *left, const void *right)
{
	const struct rate_instance *a = *(void *const *)left, *b = *(void *const *)right;

	return (int)a->scope - (int)b->scope ?: a->cpu - b->cpu ?: a->position - b->position;
}

static void gather(struct rates *rates, const struct rate_interval *interval)
{
	rates->touched_count = 0;
	for (size_t i = 0; i < interval->count; i++) {
		const struct rate_number *number = &interval->numbers[i];
		struct rate_instance *instance = rates->instances.entries[number->instance]->item;
		struct sum *sum = &instance->sums[number->field];

		if (!instance->fields) {
			rates->touched = array_reserve(rates->touched, &rates->touched_capacity,
						       rates->touched_count + 1, sizeof(void *));
			rates->touched[rates->touched_count++] = instance;
			memset(instance->sums, 0, sizeof(instance->sums));
			instance->is_without_guests = false;
		}
		instance->fields |= 1U << number->field;
		instance->is_without_guests |= number->kind == RATE_WITHOUT_GUESTS;
		sum->number += number->number;
		sum->rounding += number->rounding;
		sum->count++;
	}
	qsort(rates->touched, rates->touched_count, sizeof(void *), compare_instances);
}

static struct sum mean_of(const struct rate_instance *instance, size_t field)
{
	struct sum sum = instance->sums[field];

	return sum.count > 1 ? (struct sum){ sum.number / sum.count, sum.rounding / sum.count, 1 } :
			       sum;
}

/* value_of_number, for numbers that a double holds and that come by the million. */
static struct value rounded(double number)
{
	return number >= 0 && number < 0x1p63 ? value_ok((uint64_t)(number + 0.5)) :
						value_none(STATE_MISSING);
}

static void add_row(struct rates *rates, const struct rate_instance *instance, double cpus)
{
	struct block *block = &rates->record.blocks[rates->record.block_count - 1];
	uint64_t elapsed_ns = rates->record.elapsed_ns;
	struct value *values = block_add_row(block, instance->cpu, elapsed_ns);
	struct value *roundings = block_add_row(
		&rates->rounding.blocks[rates->record.block_count - 1], instance->cpu, elapsed_ns);
	double scale = instance->scope == RATE_MEMORY ? 1 : cpus * (double)elapsed_ns / NS_PER_S;

	for (size_t i = 0, at = 0; i < RATE_FIELDS_MAX; i++) {
		struct sum mean = mean_of(instance, i);
		double unit;

		if (!(instance->fields & 1U << i))
			continue;
		/* As in /proc/stat, our user and nice times include their guests'. */
		if (instance->is_without_guests && i <= RATE_NICE) {
			mean.number += mean_of(instance, RATE_GUEST + i).number;
			mean.rounding += mean_of(instance, RATE_GUEST + i).rounding;
		}
		unit = block->schema->fields[at].decimals ? TICKS_PER_S * scale : scale;
		if (instance->scope != RATE_TIME || mean.number <= SHARE_MAX)
			values[at] = rounded(mean.number * unit);
		roundings[at++] = rounded(mean.rounding * unit);
	}
}

static void add_instance(struct rates *rates, size_t position)
{
	const struct rate_instance *instance = rates->touched[position];
	const struct rate_instance *before = position ? rates->touched[position - 1] : NULL;
	const struct rate_instance *next =
		position + 1 < rates->touched_count ? rates->touched[position + 1] : NULL;
	bool is_node_time = instance->scope == RATE_TIME && instance->cpu == WHOLE_NODE;
	const char *name = is_node_time && !rates->cpu_count ? ORIGIN_MEAN_CPU : instance->name;

	/* The CPUs' own rows add up to it. */
	if (is_node_time && next && next->scope == RATE_TIME)
		return;
	if (instance->cpu == WHOLE_NODE || !before || before->cpu == WHOLE_NODE ||
	    before->fields != instance->fields) {
		const struct schema *schema = schema_of(rates, instance);
		struct block *block = record_add_block(&rates->record, schema, name);

		if (strcmp(name, ORIGIN_ALL_DEVICES) == 0)
			block->lower = LOWER_ANY;
		record_add_block(&rates->rounding, schema, name);
	}
	add_row(rates, instance, is_node_time && rates->cpu_count ? (double)rates->cpu_count : 1);
}

static void give_interval(struct rates *rates, const struct rate_interval *interval)
{
	bool is_average = interval->period.start_ms == RATES_AVERAGES.start_ms;
	struct record *rec = &rates->record;
	unsigned tables = 0;

	record_clear(rec);
	record_clear(&rates->rounding);
	rec->elapsed_ns = (interval->period.end_ms - interval->period.start_ms) * NS_PER_MS;
	if (!rates->lacks_date && !is_average) {
		rec->start_ms = interval->period.start_ms;
		rec->end_ms = interval->period.end_ms;
	}
	gather(rates, interval);
	for (size_t i = 0; i < rates->touched_count; i++)
		add_instance(rates, i);
	for (size_t i = 0; i < rates->touched_count; i++)
		rates->touched[i]->fields = 0;
	for (size_t i = 0; i < rec->block_count; i++) {
		tables |= origin_table(&rec->blocks[i]);
		block_drop_impossible(&rec->blocks[i]);
		if (is_average)
			block_scale(&rec->blocks[i], 1, 1, STATE_SCALED);
	}
	rates->given_count++;
	rates->kept_run = rates->kept_run ?: origin_keep(rates->input, &rates->run, rates->tool);
	input_give(rates->input, (struct sample){ .run = rates->kept_run,
						  .tables = tables,
						  .record = rec,
						  .rounding = &rates->rounding,
						  .is_to_the_second = !rates->has_milliseconds });
}

static int compare_intervals(const void *left, const void *right)
{
	const struct period *a = &((const struct rate_interval *)left)->period;
	const struct period *b = &((const struct rate_interval *)right)->period;

	if (a->end_ms != b->end_ms)
		return a->end_ms < b->end_ms ? -1 : 1;
	return (a->start_ms > b->start_ms) - (a->start_ms < b->start_ms);
}

static void free_interval(void *interval)
{
	free(((struct rate_interval *)interval)->numbers);
	free(interval);
}

void rates_give(struct rates *rates)
{
	size_t count = rates->intervals.count;
	AUTO_FREE struct rate_interval *ordered = xcalloc(count + 1, sizeof(*ordered));

	for (size_t i = 0; i < count; i++)
		ordered[i] = *(struct rate_interval *)rates->intervals.entries[i]->item;
	qsort(ordered, count, sizeof(*ordered), compare_intervals);
	for (size_t i = 0; i < count; i++)
		if (ordered[i].count && ordered[i].period.start_ms < ordered[i].period.end_ms)
			give_interval(rates, &ordered[i]);
	index_free(&rates->intervals, free_interval);
	rates->interval = NULL;
	rates->held_count = 0;
}

/* A folder may have thousands of files with the same columns, so each is named for the first. */
static void tell_of_unread(const struct rates *rates)
{
	AUTO_BUFFER struct buffer names = { 0 };
	size_t more = 0;

	for (size_t i = 0; !rates->input->is_quiet && i < rates->unread.count; i++) {
		struct span name = rates->unread.entries[i]->key;

		if (!catalog_is_news(rates->input->catalog, name))
			continue;
		if (names.length < UNREAD_NAMES_MAX_BYTES)
			buffer_printf(&names, " %.40s", name.data);
		else
			more++;
	}
	if (more)
		buffer_printf(&names, " and %zu more", more);
	if (names.length)
		input_notice(rates->input, rates->unread_line_number,
			     "left out, here and in any other file, these columns and tables, "
			     "which are no rows of ours:%s",
			     buffer_string(&names));
}

void rates_finish(struct rates *rates, const char *cure)
{
	rates_give(rates);
	tell_of_unread(rates);
	if (!rates->given_count && !rates->input->failed)
		input_refuse_for(rates->input, cure,
				 "it has no interval of CPU time, interfaces, disks or memory");
}

void rates_free(struct rates *rates)
{
	index_free(&rates->columns, free);
	index_free(&rates->sections, free);
	index_free(&rates->instances, free);
	index_free(&rates->schemas, NULL);
	index_free(&rates->intervals, free_interval);
	index_free(&rates->unread, NULL);
	record_free(&rates->record);
	record_free(&rates->rounding);
	buffer_free(&rates->key);
	free(rates->touched);
}
