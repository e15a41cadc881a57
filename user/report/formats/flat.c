/* CSV and JSON Lines: one value a line. The two differ only in their punctuation. */
#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/quote.h"
#include "report/formats/columns.h"
#include "report/formats/format.h"

#define MS_DECIMALS 3

struct style {
	const char *heading;
	/* What stands before each cell, and after the last. */
	const char *start, *end, *host, *scope, *name, *cpu, *metric, *value, *state, *finish;
	const char *none;
	void (*quote)(struct buffer *out, const char *text);
};

static const struct style csv_style = {
	.heading = "start,end,host,scope,name,cpu,metric,value,state\n",
	.start = "",
	.end = ",",
	.host = ",",
	.scope = ",",
	.name = ",",
	.cpu = ",",
	.metric = ",",
	.value = ",",
	.state = ",",
	.finish = "\n",
	.none = "",
	.quote = quote_csv,
};

static const struct style json_style = {
	.heading = "",
	.start = "{\"start\":",
	.end = ",\"end\":",
	.host = ",\"host\":",
	.scope = ",\"scope\":",
	.name = ",\"name\":",
	.cpu = ",\"cpu\":",
	.metric = ",\"metric\":",
	.value = ",\"value\":",
	.state = ",\"state\":",
	.finish = "}\n",
	.none = "null",
	.quote = quote_json,
};

struct flat {
	const struct style *style;
	struct output *out;
	struct column_cache columns;
	struct buffer prefix; /* the cells up to the CPU */
	struct buffer endings[STATE_ELSEWHERE]; /* what follows the number */
};

static void add_cell(struct buffer *out, const struct style *style, const char *before,
		     const char *text)
{
	buffer_add(out, before);
	style->quote(out, text);
}

static void lay_out(const void *context, const struct schema *schema, struct column *column)
{
	const struct style *style = context;

	add_cell(&column->label, style, style->metric, column->name);
	buffer_add(&column->label, style->value);
}

static void *begin(const struct report *report, const struct style *style)
{
	struct flat *flat = xcalloc(1, sizeof(*flat));

	flat->style = style;
	flat->out = report->out;
	flat->columns = (struct column_cache){ report->selection, lay_out, style, { 0 } };
	for (enum state state = 0; state < STATE_ELSEWHERE; state++) {
		buffer_add(&flat->endings[state], state_has_number(state) ? "" : style->none);
		add_cell(&flat->endings[state], style, style->state, state_name(state));
		buffer_add(&flat->endings[state], style->finish);
	}
	buffer_add(&flat->out->text, style->heading);
	return flat;
}

static void *begin_csv(const struct report *report)
{
	return begin(report, &csv_style);
}

static void *begin_json(const struct report *report)
{
	return begin(report, &json_style);
}

static void add_time(struct flat *flat, const char *before, uint64_t time_ms)
{
	buffer_add(&flat->prefix, before);
	if (time_ms)
		buffer_add_decimal(&flat->prefix, time_ms, MS_DECIMALS);
	else
		buffer_add(&flat->prefix, flat->style->none);
}

static void add_row(struct flat *flat, const struct columns *columns, const struct rows *row)
{
	struct buffer *text = &flat->out->text;

	for (size_t i = 0; i < columns->count; i++) {
		const struct column *column = &columns->items[i];
		enum state state = column_state(column, row);

		if (state == STATE_ELSEWHERE)
			continue;
		buffer_add_span(text, buffer_span(&flat->prefix));
		buffer_add_span(text, buffer_span(&column->label));
		if (state_has_number(state))
			text->length +=
				column_format(buffer_reserve(text, NUMBER_MAX), column, row);
		buffer_add_span(text, buffer_span(&flat->endings[state]));
	}
	output_spill(flat->out);
}

static void add_block(struct flat *flat, const struct run *run, const struct block *block)
{
	const struct columns *columns = columns_of(&flat->columns, block->schema);
	const struct style *style = flat->style;
	struct rows row;
	size_t before_cpu;

	add_cell(&flat->prefix, style, style->scope, block->schema->scope);
	add_cell(&flat->prefix, style, style->name, block->name);
	buffer_add(&flat->prefix, style->cpu);
	before_cpu = flat->prefix.length;
	for (rows_start(&row, run, block); columns->count && rows_next(&row);) {
		flat->prefix.length = before_cpu;
		if (row.cpu == WHOLE_NODE)
			buffer_add(&flat->prefix, style->none);
		else
			buffer_add_u64(&flat->prefix, (uint64_t)row.cpu);
		add_row(flat, columns, &row);
	}
}

/* After missed readings a port's counts are partial, and reach back before their record. */
static uint64_t start_ms_of(const struct block *block, const struct record *rec)
{
	uint64_t elapsed_ms = block->row_count ? block->rows[0].elapsed_ns / NS_PER_MS : 0;

	if (elapsed_ms <= rec->end_ms - rec->start_ms || elapsed_ms >= rec->end_ms ||
	    strcmp(block->schema->scope, "port") != 0)
		return rec->start_ms;
	for (size_t i = 0; i < block->schema->field_count; i++)
		if (block->values[i].state == STATE_PARTIAL)
			return rec->end_ms - elapsed_ms;
	return rec->start_ms;
}

static void take(void *state, const struct sample *sample)
{
	const struct record *rec = sample->record;
	uint64_t shown_start_ms = 0;
	struct flat *flat = state;
	size_t before_scope = 0;

	for (size_t i = 0; i < rec->block_count; i++) {
		uint64_t start_ms = sample->since_boot ? 0 : start_ms_of(&rec->blocks[i], rec);

		if (i == 0 || start_ms != shown_start_ms) {
			buffer_clear(&flat->prefix);
			add_time(flat, flat->style->start, start_ms);
			add_time(flat, flat->style->end, rec->end_ms);
			add_cell(&flat->prefix, flat->style, flat->style->host, sample->host);
			before_scope = flat->prefix.length;
			shown_start_ms = start_ms;
		}
		flat->prefix.length = before_scope;
		add_block(flat, sample->run, &rec->blocks[i]);
	}
}

static void end(void *state)
{
	struct flat *flat = state;

	for (size_t i = 0; i < ARRAY_SIZE(flat->endings); i++)
		buffer_free(&flat->endings[i]);
	buffer_free(&flat->prefix);
	column_cache_free(&flat->columns);
	free(flat);
}

const struct format csv_format = { .name = "csv", .begin = begin_csv, .take = take, .end = end };
const struct format json_format = { .name = "json", .begin = begin_json, .take = take, .end = end };
