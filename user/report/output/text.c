/* The report for people. */
#include <stdlib.h>

#include "base/alloc.h"
#include "base/number.h"
#include "log/tables.h"
#include "report/output/format.h"

struct text {
	struct output *out;
	struct tables tables;
};

static void *begin(const struct report *report)
{
	struct text *text = xcalloc(1, sizeof(*text));

	text->out = report->out;
	return text;
}

static void take(void *state, const struct sample *sample)
{
	struct text *text = state;
	struct buffer *out = &text->out->text;

	buffer_add_printable(out, sample->host);
	buffer_add(out, " from ");
	buffer_add_decimal(out, sample->record->start_ms, 3);
	buffer_add(out, " to ");
	buffer_add_decimal(out, sample->record->end_ms, 3);
	buffer_add_char(out, '\n');
	tables_add(&text->tables, sample->run, sample->record, out);
	output_spill(text->out);
}

static void end(void *state)
{
	struct text *text = state;

	tables_free(&text->tables);
	free(text);
}

const struct format text_format = { .name = "text", .begin = begin, .take = take, .end = end };
