#include "report/formats/readable.h"

#include <math.h>
#include <sys/param.h>
#include <time.h>

#include "lib/base/number.h"
#include "report/analysis/figures.h"

#define ALARMS_NAMED_MAX 16
#define COLUMN_WIDTH_MIN 5

uint64_t headline_figures(void)
{
	uint64_t figures = 0;

	for (size_t i = 0; i < figure_count; i++)
		figures |= figure_table[i].is_headline ? FIGURE_BIT(i) : 0;
	return figures;
}

uint64_t present_figures(const struct real *values)
{
	uint64_t figures = 0;

	for (size_t i = 0; i < figure_count; i++)
		figures |= values[i].state != STATE_ELSEWHERE ? FIGURE_BIT(i) : 0;
	return figures;
}

static struct span heading_of(size_t figure, int line)
{
	struct span rest = span_of(figure_table[figure].name), first = span_take_until(&rest, ' ');

	return line == 0 ? first : line == 1 ? rest : span_of(figure_table[figure].unit ?: "");
}

static int column_width(size_t figure)
{
	size_t width = COLUMN_WIDTH_MIN;

	for (int line = 0; line < FIGURE_HEADING_LINES; line++)
		width = MAX(width, heading_of(figure, line).length);
	return (int)width;
}

void readable_heading(struct buffer *out, uint64_t figures, int line)
{
	for (size_t i = 0; i < figure_count; i++)
		if (figures & FIGURE_BIT(i))
			buffer_printf(out, " %*.*s", column_width(i),
				      SPAN_ARG(heading_of(i, line)));
}

void readable_figures(struct buffer *out, uint64_t figures, const struct real *values,
		      bool is_tight)
{
	AUTO_BUFFER struct buffer cell = { 0 };

	for (size_t i = 0; i < figure_count; i++) {
		if (!(figures & FIGURE_BIT(i)))
			continue;
		buffer_clear(&cell);
		readable_number(&cell, values[i]);
		if (is_tight && (int)cell.length > column_width(i)) {
			buffer_clear(&cell);
			buffer_printf(&cell, "%.0fk%s", values[i].number / 1000,
				      state_mark(values[i].state));
		}
		buffer_printf(out, " %*s", column_width(i), buffer_string(&cell));
	}
}

static int decimals_of(double number)
{
	return number == 0 || fabs(number) >= 99.95 ? 0 : fabs(number) >= 9.995 ? 1 : 2;
}

void readable_number(struct buffer *out, struct real value)
{
	if (!state_has_number(value.state))
		buffer_add_char(out, '-');
	else
		buffer_printf(out, "%.*f%s", decimals_of(value.number), value.number,
			      state_mark(value.state));
}

static void add_size(struct buffer *out, double bytes, bool is_short)
{
	const char *prefix = " KMGTPE";

	for (; bytes >= 999.5 && prefix[1]; prefix++)
		bytes /= 1024;
	if (*prefix == ' ')
		buffer_printf(out, is_short ? "%.0f" : "%.0f B", bytes);
	else
		buffer_printf(out, is_short ? "%.*f%c" : "%.*f %ciB", decimals_of(bytes), bytes,
			      *prefix);
}

void readable_field(struct buffer *out, const struct field *field, struct real value, bool is_short)
{
	if (!state_has_number(value.state) || (field->decimals && !field_is_size(field))) {
		readable_number(out, value);
		return;
	}
	if (field_is_size(field))
		add_size(out, value.number, is_short);
	else
		buffer_printf(out, "%.0f", value.number);
	buffer_add(out, state_mark(value.state));
}

void readable_time(struct buffer *out, const char *layout, uint64_t unix_ms)
{
	time_t seconds = (time_t)(unix_ms / 1000);
	struct tm date = { 0 };
	char text[64];

	localtime_r(&seconds, &date);
	buffer_add_span(out, (struct span){ text, strftime(text, sizeof(text), layout, &date) });
}

/* False if the block has none. */
static bool add_alarms_of(struct buffer *out, const struct block *block)
{
	const struct schema *schema = block->schema;
	struct value values[SCHEMA_FIELDS_MAX];
	size_t count = 0;

	block_sum_rows(block, values);
	for (size_t i = 0; i < schema->field_count; i++) {
		const struct field *field = &schema->fields[i];

		if (!field->is_alarm || !values[i].count || !state_has_number(values[i].state))
			continue;
		if (!count) {
			buffer_printf(out, "%s%s", schema->scope, block->name[0] ? " " : "");
			buffer_add_printable(out, block->name);
		}
		buffer_add(out, count++ ? ", " : " ");
		buffer_add_printable(out, field->name);
		buffer_add_char(out, ' ');
		buffer_add_decimal(out, values[i].count, field->decimals);
		buffer_add(out, state_mark(values[i].state));
	}
	return count;
}

size_t readable_alarms(struct buffer *out, const struct record *rec, const char *prefix)
{
	size_t count = 0;

	for (size_t i = 0; i < rec->block_count; i++) {
		size_t length = out->length;

		if (!rec->blocks[i].schema->traits->alarms)
			continue;
		buffer_add(out, prefix);
		if (!add_alarms_of(out, &rec->blocks[i]) || ++count > ALARMS_NAMED_MAX)
			out->length = length;
	}
	if (count > ALARMS_NAMED_MAX)
		buffer_printf(out, "%sand %zu more", prefix, count - ALARMS_NAMED_MAX);
	return count;
}
