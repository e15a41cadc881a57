/* InfluxDB's line protocol: a line for each CPU's or node's row, with its values as fields. */
#include <stdlib.h>
#include <sys/param.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/quote.h"
#include "report/formats/columns.h"
#include "report/formats/format.h"

#define NS_DECIMALS 9

struct influx {
	struct output *out;
	struct column_cache columns;
	const struct sample *sample;
	struct buffer tags; /* of the present row */
	struct buffer ending; /* the time and the line end */
	bool told_of_no_time;
};

/* By InfluxDB, by our tags, or by the field that every line has. */
static bool is_taken(const char *name)
{
	static const char *const taken[] = { "",     "time", "_field", "_measurement",
					     "host", "name", "cpu",    "interval_s" };

	for (size_t i = 0; i < ARRAY_SIZE(taken); i++)
		if (strcmp(name, taken[i]) == 0)
			return true;
	return false;
}

static void lay_out(const void *context, const struct schema *schema, struct column *column)
{
	buffer_add_char(&column->label, ',');
	quote_influx(&column->label, column->name);
	buffer_add(&column->label, is_taken(column->name) ? "_=" : "=");
}

static void *begin(const struct report *report)
{
	struct influx *influx = xcalloc(1, sizeof(*influx));

	influx->out = report->out;
	influx->columns =
		(struct column_cache){ .selection = report->selection, .lay_out = lay_out };
	return influx;
}

static void add_tag(struct buffer *out, const char *key, const char *value)
{
	if (!value[0])
		return;
	buffer_add_char(out, ',');
	buffer_add(out, key);
	buffer_add_char(out, '=');
	quote_influx(out, value);
}

static bool is_integer(const struct column *column)
{
	return column->field && !column->field->decimals;
}

/* The protocol's integers are signed. */
static enum state state_as_field(const struct column *column, const struct rows *row)
{
	if (is_integer(column) && row->values[column->index].count > INT64_MAX)
		return STATE_SATURATED;
	return column_state(column, row);
}

static void add_measurement(struct influx *influx, const char *name)
{
	struct buffer *text = &influx->out->text;

	buffer_add(text, "bpfsample_");
	quote_influx(text, name);
	if (influx->sample->since_boot)
		buffer_add(text, "_since_boot");
	buffer_add_span(text, buffer_span(&influx->tags));
}

/* As a measurement of their own: VictoriaMetrics would store a text field as 0. */
static void add_states(struct influx *influx, const struct columns *columns, const struct rows *row)
{
	struct buffer *text = &influx->out->text;

	for (size_t i = 0; i < columns->count; i++) {
		enum state state = state_as_field(&columns->items[i], row);

		if (!column_is_in_doubt(&columns->items[i], state))
			continue;
		add_measurement(influx, "doubt");
		add_tag(text, "scope", row->block->schema->scope);
		add_tag(text, "metric", columns->items[i].name);
		add_tag(text, "state", state_name(state));
		buffer_add(text, " flag=1i");
		buffer_add_span(text, buffer_span(&influx->ending));
	}
}

static void add_values(struct influx *influx, const struct columns *columns, const struct rows *row)
{
	struct buffer *text = &influx->out->text;
	size_t line_start = text->length, fields_start;

	add_measurement(influx, row->block->schema->scope);
	fields_start = text->length;
	for (size_t i = 0; i < columns->count; i++) {
		const struct column *column = &columns->items[i];

		if (column->is_repeat || !state_has_number(state_as_field(column, row)))
			continue;
		buffer_add_span(text, buffer_span(&column->label));
		text->length += column_format(buffer_reserve(text, NUMBER_MAX), column, row);
		if (is_integer(column))
			buffer_add_char(text, 'i');
	}
	if (text->length == fields_start) {
		text->length = line_start;
		return;
	}
	text->data[fields_start] = ' ';
	if (row->elapsed_ns) {
		buffer_add(text, ",interval_s=");
		buffer_add_decimal(text, row->elapsed_ns, NS_DECIMALS);
	}
	buffer_add_span(text, buffer_span(&influx->ending));
}

static void add_block(struct influx *influx, const struct block *block)
{
	const struct columns *columns = columns_of(&influx->columns, block->schema);
	struct buffer *tags = &influx->tags;
	struct rows row;
	size_t before_cpu;

	buffer_clear(tags);
	add_tag(tags, "host", influx->sample->host);
	add_tag(tags, "name", block->name);
	buffer_add(tags, ",cpu=");
	before_cpu = tags->length;
	for (rows_start(&row, influx->sample->run, block); rows_next(&row);) {
		tags->length = before_cpu;
		if (row.cpu == WHOLE_NODE)
			buffer_add(tags, "all");
		else
			buffer_add_u64(tags, (uint64_t)row.cpu);
		add_values(influx, columns, &row);
		add_states(influx, columns, &row);
		output_spill(influx->out);
	}
}

/* A run's last record may end in the same millisecond as the one before, and would replace it. */
static uint64_t stamp_ns(const struct record *rec)
{
	return rec->end_ms * NS_PER_MS +
	       (rec->start_ms == rec->end_ms ? MIN(rec->elapsed_ns ?: 1, NS_PER_MS - 1) : 0);
}

static void take(void *state, const struct sample *sample)
{
	const struct record *rec = sample->record;
	struct influx *influx = state;

	influx->sample = sample;
	buffer_clear(&influx->ending);
	if (rec->end_ms) {
		buffer_add_char(&influx->ending, ' ');
		buffer_add_u64(&influx->ending, stamp_ns(rec));
	} else if (sample->path[0] && !influx->told_of_no_time) {
		notice("%s has no times, so a server gives all lines one time and keeps only the last "
		       "of each series; --total sums them",
		       sample->path);
		influx->told_of_no_time = true;
	}
	buffer_add_char(&influx->ending, '\n');
	for (size_t i = 0; i < rec->block_count; i++)
		add_block(influx, &rec->blocks[i]);
}

static void end(void *state)
{
	struct influx *influx = state;

	buffer_free(&influx->tags);
	buffer_free(&influx->ending);
	column_cache_free(&influx->columns);
	free(influx);
}

const struct format influx_format = { .name = "influx", .begin = begin, .take = take, .end = end };
