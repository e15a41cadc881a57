#include "lib/base/row_writer.h"

#include <math.h>

#include "lib/base/alloc.h"
#include "lib/base/json.h"
#include "lib/base/number.h"
#include "lib/base/quote.h"

int option_row_format(void *target, const char *text, struct error *err)
{
	static const char *const names[] = { "text", "csv", "json" };

	for (enum row_format format = 0; format < ARRAY_SIZE(names); format++) {
		if (span_is_any_case(span_of(text), names[format])) {
			*(enum row_format *)target = format;
			return 0;
		}
	}
	return error_set(err, "use text, csv or json", "there is no format '%s'", text);
}

void row_heading(const struct row_writer *row)
{
	for (size_t i = 0; row->format == ROW_CSV && row->columns[i]; i++) {
		buffer_add(row->out, row->columns[i]);
		buffer_add_char(row->out, row->columns[i + 1] ? ',' : '\n');
	}
}

bool row_cell(struct row_writer *row, bool has_value)
{
	if (row->format == ROW_JSON) {
		buffer_add_char(row->out, row->column ? ',' : '{');
		buffer_add_char(row->out, '"');
		buffer_add(row->out, row->columns[row->column]);
		buffer_add(row->out, "\":");
	} else if (row->column) {
		buffer_add_char(row->out, ',');
	}
	row->column++;
	if (!has_value)
		buffer_add(row->out, row_null(row));
	return has_value;
}

void row_text(struct row_writer *row, const char *text)
{
	row_cell(row, text);
	if (text && row->format == ROW_JSON)
		json_add_string(row->out, span_of(text));
	else if (text)
		quote_csv(row->out, text);
}

void row_double(struct row_writer *row, double number)
{
	if (row_cell(row, isfinite(number)))
		buffer_add_double(row->out, number);
}

void row_decimal(struct row_writer *row, bool has_value, uint64_t number, unsigned decimals)
{
	if (row_cell(row, has_value))
		buffer_add_decimal(row->out, number, decimals);
}

void row_end(struct row_writer *row)
{
	buffer_add(row->out, row->format == ROW_JSON ? "}\n" : "\n");
	row->column = 0;
}
