/* A line an interval, as vmstat gives: the headline figures under a heading that is repeated. */
#include <stdlib.h>
#include <sys/param.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/terminal.h"
#include "report/formats/format.h"
#include "report/formats/readable.h"

/* Between two headings, where there is no terminal to go by. */
#define PAGE_LINES 40

/* What a heading says. A change of it starts a new one. */
struct heading {
	uint64_t figures;
	int host_width; /* 0 while there is one host */
	bool has_ms;
	char day[16];
};

struct line {
	const struct report *report;
	struct figures figures;
	uint64_t wanted;
	struct heading heading;
	int lines_left; /* until the next heading */
	char *first_host;
	struct buffer cell;
};

static void *begin(const struct report *report)
{
	struct line *line = xcalloc(1, sizeof(*line));

	line->report = report;
	line->wanted = report->selection->metrics.count ? report->figures->wanted :
							  headline_figures();
	/* A group's metric has no row among the figures, but may be chosen by its name. */
	for (size_t i = 0; report->selection->metrics.count && i < figure_count; i++)
		if (figure_table[i].metric &&
		    selection_has_metric(report->selection, figure_table[i].metric))
			line->wanted |= FIGURE_BIT(i);
	if (!line->wanted)
		notice("a line has figures alone, and --metric names none; try 'CPU busy*'");
	return line;
}

static void end_line(struct buffer *out)
{
	while (out->length && out->data[out->length - 1] == ' ')
		out->length--;
	buffer_add_char(out, '\n');
}

static void add_heading(struct line *line, uint64_t time_ms, struct buffer *out)
{
	static const char *const dates[FIGURE_HEADING_LINES] = { "%Y", "%b %d", "%Z" };
	const struct heading *heading = &line->heading;
	int rows = terminal_size(line->report->out->fd).rows;

	for (int row = 0; row < FIGURE_HEADING_LINES; row++) {
		buffer_clear(&line->cell);
		if (time_ms)
			readable_time(&line->cell, dates[row], time_ms);
		buffer_printf(out, "%-*s", heading->has_ms ? 12 : 8, buffer_string(&line->cell));
		if (heading->host_width)
			buffer_printf(out, " %-*s", heading->host_width, row ? "" : "Host");
		readable_heading(out, heading->figures, row);
		end_line(out);
	}
	line->lines_left = rows > 2 * FIGURE_HEADING_LINES ? rows - FIGURE_HEADING_LINES - 1 :
							     PAGE_LINES;
}

/* Columns stay once they have come, so that a device which comes and goes moves none. */
static void update_heading(struct line *line, const struct sample *sample,
			   const struct real *values)
{
	struct heading *heading = &line->heading, before = *heading;
	uint64_t interval_ns = sample->run->interval_ns ?: sample->record->elapsed_ns;

	heading->figures |= present_figures(values);
	if (!line->first_host)
		line->first_host = xstrdup(sample->host);
	if (line->report->host_count > 1 || strcmp(line->first_host, sample->host) != 0)
		heading->host_width = MAX(heading->host_width, MAX((int)strlen(sample->host), 4));
	heading->has_ms |= sample->step || interval_ns % NS_PER_S != 0;
	buffer_clear(&line->cell);
	readable_time(&line->cell, "%F%z", sample->record->end_ms);
	span_copy(buffer_span(&line->cell), heading->day, sizeof(heading->day));
	if (heading->figures != before.figures || heading->host_width != before.host_width ||
	    heading->has_ms != before.has_ms || strcmp(heading->day, before.day) != 0)
		line->lines_left = 0;
}

static void take(void *state, const struct sample *sample)
{
	struct line *line = state;
	const struct heading *heading = &line->heading;
	struct buffer *out = &line->report->out->text, *cell = &line->cell;
	uint64_t end_ms = sample->record->end_ms;
	struct real values[FIGURES_MAX];

	if (sample->since_boot)
		return;
	figures_open(&line->figures, sample->run, sample->record);
	figures_evaluate(&line->figures, line->wanted, WHOLE_NODE, sample->group_size ?: 1, values);
	update_heading(line, sample, values);
	if (!line->lines_left)
		add_heading(line, end_ms, out);
	line->lines_left--;

	buffer_clear(cell);
	readable_time(cell, end_ms ? "%T" : "-", end_ms);
	if (end_ms && heading->has_ms)
		buffer_printf(cell, ".%03u", (unsigned)(end_ms % 1000));
	buffer_printf(out, "%-*s", heading->has_ms ? 12 : 8, buffer_string(cell));
	if (heading->host_width) {
		buffer_clear(cell);
		buffer_add_printable(cell, sample->host[0] ? sample->host : "-");
		buffer_printf(out, " %-*s", heading->host_width, buffer_string(cell));
	}
	readable_figures(out, heading->figures, values, false);
	readable_alarms(out, sample->record, "  ! ");
	end_line(out);
	output_spill(line->report->out);
}

static void end(void *state)
{
	struct line *line = state;

	figures_free(&line->figures);
	buffer_free(&line->cell);
	free(line->first_host);
	free(line);
}

const struct format line_format = {
	.name = "line",
	.makes_figures = true,
	.begin = begin,
	.take = take,
	.end = end,
};
