#include "report/top/panel.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/number.h"
#include "lib/model/job.h"
#include "report/diagnosis/job_case.h"
#include "report/formats/readable.h"

#define NUMBER_WIDTH 5
#define BYTES_WIDTH 6
#define NAME_WIDTH_MIN 14
#define NAME_WIDTH_ROOMY 20
#define WORD_WIDTH_MAX 10

/* How a field is shown, by the end of its name. A count is shown as its rate. */
static const struct unit {
	const char *suffix;
	const char *level, *rate; /* in the suffix's place */
	double level_factor, rate_factor;
} units[] = {
	{ "_bytes", "", " MB/s", 1, 1e-6 },
	{ "_s", " s", "%", 1, 100 },
	{ "_packets", " pkt", " pkt/s", 1, 1 },
	{ "_watts", " W", " W/s", 1, 1 },
	{ "_joules", " J", " W", 1, 1 },
	{ "_celsius", " C", " C/s", 1, 1 },
	{ "_hz", " MHz", " MHz/s", 1e-6, 1e-6 },
	{ "_number", "", "/s", 1, 1 },
	{ "allocated_cpus", "cores", "cores/s", 1, 1 },
	{ "owner_uid", "user", "user/s", 1, 1 },
	{ "", "", "/s", 1, 1 },
};

static const struct unit *unit_of(const struct field *field)
{
	const struct unit *unit = units;
	size_t length = strlen(field->name);

	while (strlen(unit->suffix) > length ||
	       strcmp(field->name + length - strlen(unit->suffix), unit->suffix) != 0)
		unit++;
	return unit;
}

static bool is_job(const struct field *field)
{
	return strcmp(field->name, JOB_NUMBER) == 0;
}

static bool is_owner(const struct field *field)
{
	return strcmp(field->name, JOB_OWNER) == 0;
}

static void add_job(struct buffer *out, const struct record *rec, uint64_t number)
{
	for (size_t i = 0; i < rec->block_count; i++) {
		const struct block *block = &rec->blocks[i];

		if (block_is_job(block) && job_number_of(job_id_of(block->name)) == number) {
			buffer_add_span(out, job_id_of(block->name));
			return;
		}
	}
	buffer_add_u64(out, number);
}

static const char *cell_text(const struct panel *panel, size_t column, struct real value,
			     struct buffer *out)
{
	const struct field *field = panel->columns[column].field;

	buffer_clear(out);
	if (!state_has_number(value.state) || field->kind == FIELD_COUNT)
		readable_number(out, value);
	else if (is_job(field))
		add_job(out, panel->record, (uint64_t)value.number);
	else if (is_owner(field))
		buffer_add_owner(out, value_ok((uint64_t)value.number));
	else
		readable_field(out, field, value, true);
	return buffer_string(out);
}

/* Ports of different drivers have different fields, so any row may bring a column. */
static void fill_row(struct panel *panel, struct panel_row *row)
{
	const struct schema *schema = row->block->schema;
	struct value values[SCHEMA_FIELDS_MAX];
	double seconds = (double)block_sum_rows(row->block, values) / NS_PER_S;

	for (size_t i = 0; i < PANEL_COLUMNS_MAX; i++) {
		const char *name = panel->scope->panel[i];
		int index = name ? schema_find_field(schema, name) : -1;
		const struct field *field;

		row->values[i] = (struct real){ 0, STATE_MISSING };
		if (index < 0)
			continue;
		field = panel->columns[i].field = &schema->fields[index];
		if (!state_has_number(values[index].state) ||
		    (field->kind == FIELD_COUNT && !seconds))
			continue;
		row->values[i].state = values[index].state;
		row->values[i].number = field_number(field, values[index]) *
					(field->kind == FIELD_COUNT ?
						 unit_of(field)->rate_factor / seconds :
						 unit_of(field)->level_factor);
	}
}

static bool matches(const struct panel *panel, const struct panel_row *row, const char *filter)
{
	AUTO_BUFFER struct buffer word = { 0 };

	if (strcasestr(row->block->name, filter))
		return true;
	for (size_t i = 0; i < PANEL_COLUMNS_MAX; i++) {
		const struct field *field = panel->columns[i].field;

		if (state_has_number(row->values[i].state) && (is_job(field) || is_owner(field)) &&
		    strcasestr(cell_text(panel, i, row->values[i], &word), filter))
			return true;
	}
	return false;
}

/* The first column stays, so that a device which gives no numbers shows its dashes. */
static void drop_empty_columns(struct panel *panel)
{
	for (size_t i = 0; i < PANEL_COLUMNS_MAX; i++) {
		const struct field *field = panel->columns[i].field;
		struct panel_column *kept = &panel->columns[panel->column_count];
		bool is_shown = field && !panel->column_count;

		for (size_t row = 0; row < panel->row_count; row++) {
			is_shown |= state_has_number(panel->rows[row].values[i].state);
			panel->rows[row].values[panel->column_count] = panel->rows[row].values[i];
		}
		if (!field || !is_shown)
			continue;
		kept->field = field;
		snprintf(kept->title, sizeof(kept->title), "%.*s%s",
			 (int)(strlen(field->name) - strlen(unit_of(field)->suffix)), field->name,
			 field->kind == FIELD_COUNT ? unit_of(field)->rate : unit_of(field)->level);
		panel->column_count++;
	}
}

static void fill(struct panel *panel, const char *filter, const struct index *notes)
{
	const struct record *rec = panel->record;

	panel->height = 1;
	for (size_t i = 0; i < rec->block_count; i++) {
		const struct block *block = &rec->blocks[i];
		struct panel_row row = { .block = block };

		if (block->schema->traits != panel->scope)
			continue;
		fill_row(panel, &row);
		if (!matches(panel, &row, filter))
			continue;
		if (panel->scope->is_job)
			row.note = index_find(notes, job_id_of(block->name));
		*ARRAY_APPEND(panel->rows, panel->row_count, panel->row_capacity) = row;
		panel->name_width = MAX(panel->name_width, (int)strlen(block->name));
		panel->height += row.note ? 2 : 1;
	}
	drop_empty_columns(panel);
}

void panels_fill(struct panels *panels, const struct record *rec, const char *filter,
		 const struct index *notes)
{
	panels->count = 0;
	for (int of_workloads = 0; of_workloads < 2; of_workloads++) {
		for (const struct scope *scope = scopes; scope->name && panels->count < PANELS_MAX;
		     scope++) {
			struct panel *panel = &panels->items[panels->count];

			if (!scope->panel[0] || scope->is_workload != of_workloads)
				continue;
			*panel = (struct panel){ .scope = scope, .record = rec };
			fill(panel, filter, notes);
			panels->count += panel->row_count > 0;
		}
	}
}

void panels_free(struct panels *panels)
{
	while (panels->count)
		free(panels->items[--panels->count].rows);
}

size_t panel_column_in(const struct panel *panel, const char *formula)
{
	for (size_t i = 0; formula && i < panel->column_count; i++) {
		const char *at = strstr(formula, panel->columns[i].field->name);

		if (at && (at == formula || (!isalpha((unsigned char)at[-1]) && at[-1] != '_')))
			return i;
	}
	return 0;
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct panel_row *a = left, *b = right;
	const struct panel *panel = context;

	for (size_t i = 0; i < 3 && i < panel->column_count; i++) {
		size_t column = (panel->order + i) % panel->column_count;
		double x = a->values[column].number, y = b->values[column].number;

		if (x != y)
			return x > y ? -1 : 1;
	}
	return strverscmp(a->block->name, b->block->name);
}

static int column_width(const struct panel *panel, size_t column, const struct panel_row *rows,
			size_t count, struct buffer *cell)
{
	const struct field *field = panel->columns[column].field;
	size_t width = MAX(strlen(panel->columns[column].title),
			   field->kind != FIELD_COUNT && field_is_size(field) ? BYTES_WIDTH :
										NUMBER_WIDTH);

	for (size_t i = 0; i < count; i++)
		width = MAX(width, strlen(cell_text(panel, column, rows[i].values[column], cell)));
	return (int)(is_job(field) || is_owner(field) ? MIN(width, WORD_WIDTH_MAX) : width) + 1;
}

/* A long name keeps both its ends: the last holds a process's id, and a mount's own folder. */
static const char *shortened(const char *name, int width, struct buffer *out)
{
	size_t length = strlen(name), tail = (size_t)width / 2;

	if (length <= (size_t)width || width < 4)
		return name;
	buffer_clear(out);
	buffer_printf(out, "%.*s~%s", width - 1 - (int)tail, name, name + length - tail);
	return buffer_string(out);
}

/* Gives the width of its words. */
static int draw_heading(const struct panel *panel, struct area area, size_t shown,
			struct buffer *text)
{
	buffer_clear(text);
	buffer_add(text, panel->scope->title ?: panel->scope->name);
	if (shown < panel->row_count)
		buffer_printf(text, " (%zu)", panel->row_count);
	screen_text(area.top, area.left, area.width, HEADING, buffer_string(text));
	return (int)text->length;
}

void panel_draw(struct panel *panel, struct area area, size_t skipped)
{
	AUTO_BUFFER struct buffer cell = { 0 };
	const struct panel_row *rows = panel->rows + MIN(skipped, panel->row_count - 1);
	size_t count = 0, columns = 0;
	int widths[PANEL_COLUMNS_MAX], room = area.width, name_width, line = area.top + 1;

	if (area.height < 1)
		return;
	qsort_r(panel->rows, panel->row_count, sizeof(*rows), compare_rows, panel);
	for (int lines = 1; rows + count < panel->rows + panel->row_count && lines < area.height;)
		lines += rows[count++].note ? 2 : 1;
	name_width = MIN(panel->name_width, MAX(NAME_WIDTH_MIN, area.width / 4));
	name_width = MAX(name_width, draw_heading(panel, area, count, &cell));
	for (room -= name_width; columns < panel->column_count; room -= widths[columns++]) {
		widths[columns] = column_width(panel, columns, rows, count, &cell);
		if (widths[columns] > room)
			break;
	}
	name_width += MAX(0, MIN(room, MAX(panel->name_width, NAME_WIDTH_ROOMY) - name_width));

	for (int i = 0, left = area.left + name_width; i < (int)columns; left += widths[i++])
		screen_text(area.top, left + 1, 1 - widths[i],
			    (size_t)i == panel->order ? BAR : HEADING, panel->columns[i].title);
	for (const struct panel_row *row = rows; row < rows + count; row++) {
		screen_text(line, area.left, MIN(name_width, area.width), PLAIN,
			    shortened(row->block->name, name_width, &cell));
		for (int i = 0, left = area.left + name_width; i < (int)columns;
		     left += widths[i++]) {
			AUTO_BUFFER struct buffer cut = { 0 };

			cell_text(panel, (size_t)i, row->values[i], &cell);
			screen_text(line, left, -widths[i], row->values[i].number ? PLAIN : FAINT,
				    shortened(buffer_string(&cell), widths[i] - 1, &cut));
		}
		if (++line < area.top + area.height && row->note)
			screen_text(line++, area.left + 2, area.width - 2, WARM, row->note);
	}
}
