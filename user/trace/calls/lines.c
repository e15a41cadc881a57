#include "trace/calls/lines.h"

#include <inttypes.h>

#include "lib/base/clock.h"

static double us_of(uint64_t ns)
{
	return (double)ns / NS_PER_US;
}

/* A percentile is not exact, so it gets fewer digits. */
static void add_percentile(struct buffer *out, const char *key, uint64_t ns)
{
	buffer_printf(out, ", %s:%.*f us", key, (us_of(ns) < 100) + (us_of(ns) < 10), us_of(ns));
}

static void add_text(struct buffer *out, const struct calls_line *line)
{
	const struct statistics *figures = &line->statistics;

	buffer_add_printable(out, line->function);
	buffer_add(out, "=[");
	if (line->knows_failure)
		buffer_printf(out, "succ:%" PRIu64 ", fail:%" PRIu64 ", ",
			      figures->timed - figures->failed, figures->failed);
	buffer_printf(out, "total:%" PRIu64, figures->timed + figures->lost);
	if (figures->timed) {
		buffer_printf(out, ", max:%.2f us, min:%.2f us, avg:%.2f us",
			      us_of(figures->max_ns), us_of(figures->min_ns),
			      us_of(figures->mean_ns));
		add_percentile(out, "p50", figures->p50_ns);
		add_percentile(out, "p99", figures->p99_ns);
	}
	if (figures->lost)
		buffer_printf(out, ", lost:%" PRIu64, figures->lost);
	buffer_add(out, "]\n");
}

static const char *const columns[] = { "start",	 "end",	   "binary", "function", "succ",
				       "fail",	 "total",  "lost",   "max_us",	 "min_us",
				       "avg_us", "p50_us", "p99_us", NULL };

void calls_add_heading(struct buffer *out, enum row_format format, bool is_first_report)
{
	if (is_first_report)
		row_heading(&(struct row_writer){ format, columns, out, 0 });
	else if (format == ROW_TEXT)
		buffer_add_char(out, '\n');
}

void calls_add_line(struct buffer *out, enum row_format format, const struct calls_line *line)
{
	const struct statistics *figures = &line->statistics;
	struct row_writer row = { format, columns, out, 0 };

	if (format == ROW_TEXT) {
		add_text(out, line);
		return;
	}
	row_decimal(&row, true, line->start_ms, 3);
	row_decimal(&row, true, line->end_ms, 3);
	row_text(&row, line->binary);
	row_text(&row, line->function);
	row_decimal(&row, line->knows_failure, figures->timed - figures->failed, 0);
	row_decimal(&row, line->knows_failure, figures->failed, 0);
	row_decimal(&row, true, figures->timed + figures->lost, 0);
	row_decimal(&row, true, figures->lost, 0);
	row_decimal(&row, figures->timed, figures->max_ns, 3);
	row_decimal(&row, figures->timed, figures->min_ns, 3);
	row_decimal(&row, figures->timed, figures->mean_ns, 3);
	row_decimal(&row, figures->timed, figures->p50_ns, 3);
	row_decimal(&row, figures->timed, figures->p99_ns, 3);
	row_end(&row);
}
