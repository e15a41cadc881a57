/* CSV and JSON Lines: one value a line. Cells that many lines share are laid out once. */
#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/row_writer.h"
#include "report/formats/columns.h"
#include "report/formats/format.h"
#include "report/read/step_reader.h"

#define MS_DECIMALS 3
#define US_DECIMALS 6

enum { START, END, HOST, SCOPE, NAME, CPU, METRIC, VALUE, STATE };

static const char *const column_names[] = { "start", "end",    "host",	"scope", "name",
					    "cpu",   "metric", "value", "state", NULL };

struct flat {
	enum row_format format;
	struct output *out;
	struct column_cache columns;
	struct buffer prefix; /* the cells up to the CPU */
	struct buffer endings[STATE_ELSEWHERE]; /* what follows the number */
};

/* A writer for the part of a line that starts at `column`. */
static struct row_writer cells_from(const struct flat *flat, size_t column, struct buffer *out)
{
	return (struct row_writer){ flat->format, column_names, out, column };
}

static void lay_out(const void *context, const struct schema *schema, struct column *column)
{
	struct row_writer cells = cells_from(context, METRIC, &column->label);

	row_text(&cells, column->name);
	row_cell(&cells, true);
}

static void *begin(const struct report *report, enum row_format format)
{
	struct flat *flat = xcalloc(1, sizeof(*flat));
	struct row_writer cells;

	flat->format = format;
	flat->out = report->out;
	flat->columns = (struct column_cache){ report->selection, lay_out, flat, { 0 } };
	for (enum state state = 0; state < STATE_ELSEWHERE; state++) {
		cells = cells_from(flat, STATE, &flat->endings[state]);
		buffer_add(cells.out, state_has_number(state) ? "" : row_null(&cells));
		row_text(&cells, state_name(state));
		row_end(&cells);
	}
	cells = cells_from(flat, START, &flat->out->text);
	row_heading(&cells);
	return flat;
}

static void *begin_csv(const struct report *report)
{
	return begin(report, ROW_CSV);
}

static void *begin_json(const struct report *report)
{
	return begin(report, ROW_JSON);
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
	struct row_writer cells = cells_from(flat, SCOPE, &flat->prefix);
	struct rows row;
	size_t before_cpu;

	row_text(&cells, block->schema->scope);
	row_text(&cells, block->name);
	row_cell(&cells, true);
	before_cpu = flat->prefix.length;
	for (rows_start(&row, run, block); columns->count && rows_next(&row);) {
		flat->prefix.length = before_cpu;
		if (row.cpu == WHOLE_NODE)
			buffer_add(&flat->prefix, row_null(&cells));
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
	    !block->schema->traits->reaches_back)
		return rec->start_ms;
	for (size_t i = 0; i < block->schema->field_count; i++)
		if (block->values[i].state == STATE_PARTIAL)
			return rec->end_ms - elapsed_ms;
	return rec->start_ms;
}

/* Each row of a fine step has its own times. False if this block is not of such rows. */
static bool add_own_steps(struct flat *flat, const struct sample *sample, const struct block *block)
{
	const struct columns *columns = columns_of(&flat->columns, block->schema);
	struct own_steps step;
	struct rows row;

	if (!own_steps_start(&step, sample, block))
		return false;
	do {
		struct row_writer cells = cells_from(flat, START, &flat->prefix);

		own_steps_next(&step);
		buffer_clear(&flat->prefix);
		row_decimal(&cells, true, step.start_us, US_DECIMALS);
		row_decimal(&cells, true, step.end_us, US_DECIMALS);
		row_text(&cells, sample->host);
		row_text(&cells, block->schema->scope);
		row_text(&cells, block->name);
		row_decimal(&cells, step.cpu != WHOLE_NODE, (uint64_t)step.cpu, 0);
		if (step.cpu == WHOLE_NODE) {
			rows_of_node(&row, sample->run, block);
		} else {
			row.values = step.values;
			metrics_evaluate(sample->run, block->schema, step.values, step.elapsed_ns,
					 row.metrics);
		}
		add_row(flat, columns, &row);
	} while (step.cpu != WHOLE_NODE);
	return true;
}

static void take(void *state, const struct sample *sample)
{
	const struct record *rec = sample->record;
	uint64_t shown_start_ms = 0;
	struct flat *flat = state;
	size_t before_scope = 0;

	for (size_t i = 0; i < rec->block_count; i++) {
		uint64_t start_ms = sample->since_boot ? 0 : start_ms_of(&rec->blocks[i], rec);

		if (sample->step && add_own_steps(flat, sample, &rec->blocks[i]))
			continue;
		if (i == 0 || sample->step || start_ms != shown_start_ms) {
			struct row_writer cells = cells_from(flat, START, &flat->prefix);

			buffer_clear(&flat->prefix);
			row_decimal(&cells, start_ms, start_ms, MS_DECIMALS);
			row_decimal(&cells, rec->end_ms, rec->end_ms, MS_DECIMALS);
			row_text(&cells, sample->host);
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
