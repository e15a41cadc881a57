#include "report/formats/busiest.h"

#include "lib/log/box.h"
#include "lib/model/job.h"
#include "report/formats/readable.h"

#define ROWS_MAX 15
#define COLUMNS_MAX 7

struct busiest {
	const struct scope *scope;
	char columns[COLUMNS_MAX][NAME_MAX_BYTES + 1];
	size_t column_count;
	const struct block *first[ROWS_MAX];
	uint64_t weights[ROWS_MAX];
	size_t shown, count;
};

/* NULL if all its blocks are listed. */
static const char *columns_of_scope(const struct scope *scope)
{
	return scope->is_workload ? scope->panel : scope->ranked_by;
}

/* Jobs have tables of their own. */
bool busiest_shows(const struct block *block)
{
	return columns_of_scope(block->schema->traits) && !block_is_of_job(block) &&
	       block->row_count == 1;
}

static void rank(struct busiest *busiest, const struct block *block)
{
	int field = schema_find_field(block->schema, busiest->columns[0]);
	uint64_t weight = field < 0 ? 0 : block->values[field].count;
	size_t at = busiest->shown;

	busiest->count++;
	for (; at && busiest->weights[at - 1] < weight; at--) {
		if (at == ROWS_MAX)
			continue;
		busiest->first[at] = busiest->first[at - 1];
		busiest->weights[at] = busiest->weights[at - 1];
	}
	if (at == ROWS_MAX)
		return;
	busiest->first[at] = block;
	busiest->weights[at] = weight;
	busiest->shown += busiest->shown < ROWS_MAX;
}

static void add_cell(struct box *box, const struct block *block, const char *column)
{
	int index = schema_find_field(block->schema, column);
	struct value value = index < 0 ? value_none(STATE_MISSING) : block->values[index];
	const struct field *field = index < 0 ? NULL : &block->schema->fields[index];
	const char *unit = field && field->unit ? field->unit : "";

	if (!field || !state_has_number(value.state) || strcmp(unit, "id") == 0) {
		box_add_count(box, value);
		return;
	}
	if (strcmp(unit, "bytes") == 0) {
		readable_size(&box->text, field_number(field, value), false);
		buffer_add(&box->text, value.state == STATE_PARTIAL ? "*" : "");
	} else if (!field->decimals) {
		buffer_printf(&box->text, "%.0f%s", field_number(field, value),
			      state_mark(value.state));
	} else {
		readable_number(&box->text,
				(struct real){ field_number(field, value), value.state });
	}
	box_end_number(box);
}

static void draw(const struct busiest *busiest, struct buffer *out)
{
	struct box box = { 0 };

	buffer_add(out, busiest->scope->title);
	if (busiest->count > busiest->shown)
		buffer_printf(out, ": the busiest %zu of %zu; --format csv has all", busiest->shown,
			      busiest->count);
	buffer_add_char(out, '\n');
	box_start(&box, 1 + busiest->column_count);
	box_add_text(&box, busiest->scope->name);
	for (size_t i = 0; i < busiest->column_count; i++)
		box_add_text(&box, busiest->columns[i]);
	for (size_t row = 0; row < busiest->shown; row++) {
		buffer_add_printable(&box.text, busiest->first[row]->name);
		box_end_text(&box);
		for (size_t i = 0; i < busiest->column_count; i++)
			add_cell(&box, busiest->first[row], busiest->columns[i]);
	}
	box_draw(&box, out);
	box_free(&box);
}

void busiest_add(struct buffer *out, const struct record *rec)
{
	for (const struct scope *scope = scopes; scope->name; scope++) {
		struct busiest busiest = { .scope = scope };
		struct span panel;

		if (!columns_of_scope(scope))
			continue;
		for (panel = span_of(columns_of_scope(scope));
		     panel.length && busiest.column_count < COLUMNS_MAX;)
			span_copy(span_take_word(&panel), busiest.columns[busiest.column_count++],
				  sizeof(busiest.columns[0]));
		for (size_t i = 0; i < rec->block_count; i++)
			if (rec->blocks[i].schema->traits == scope &&
			    busiest_shows(&rec->blocks[i]))
				rank(&busiest, &rec->blocks[i]);
		if (busiest.count)
			draw(&busiest, out);
	}
}
