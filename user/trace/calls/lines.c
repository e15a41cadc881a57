#include "trace/calls/lines.h"

#include <inttypes.h>
#include <strings.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/number.h"
#include "lib/base/quote.h"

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

#define CSV_HEADER \
	"start,end,binary,function,succ,fail,total,lost,max_us,min_us,avg_us,p50_us,p99_us\n"

static void add_fields(struct buffer *out, const struct calls_line *line, bool is_json)
{
	const struct statistics *figures = &line->statistics;
	/* In the order of CSV_HEADER, which also gives JSON its keys. */
	const struct {
		bool exists;
		unsigned decimals;
		uint64_t number;
		const char *text;
	} fields[] = {
		{ true, 3, line->start_ms, NULL },
		{ true, 3, line->end_ms, NULL },
		{ true, 0, 0, line->binary },
		{ true, 0, 0, line->function },
		{ line->knows_failure, 0, figures->timed - figures->failed, NULL },
		{ line->knows_failure, 0, figures->failed, NULL },
		{ true, 0, figures->timed + figures->lost, NULL },
		{ true, 0, figures->lost, NULL },
		{ figures->timed, 3, figures->max_ns, NULL },
		{ figures->timed, 3, figures->min_ns, NULL },
		{ figures->timed, 3, figures->mean_ns, NULL },
		{ figures->timed, 3, figures->p50_ns, NULL },
		{ figures->timed, 3, figures->p99_ns, NULL },
	};
	struct span keys = span_trim(span_of(CSV_HEADER));

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		struct span key = span_take_until(&keys, ',');

		buffer_add(out, i ? "," : "");
		if (is_json)
			buffer_printf(out, "\"%.*s\":", SPAN_ARG(key));
		if (fields[i].text)
			(is_json ? quote_json : quote_csv)(out, fields[i].text);
		else if (fields[i].exists)
			buffer_add_decimal(out, fields[i].number, fields[i].decimals);
		else if (is_json)
			buffer_add(out, "null");
	}
}

static void add_csv(struct buffer *out, const struct calls_line *line)
{
	add_fields(out, line, false);
	buffer_add_char(out, '\n');
}

static void add_json(struct buffer *out, const struct calls_line *line)
{
	buffer_add_char(out, '{');
	add_fields(out, line, true);
	buffer_add(out, "}\n");
}

static const struct calls_format formats[] = {
	{ "text", "", "\n", add_text },
	{ "csv", CSV_HEADER, "", add_csv },
	{ "json", "", "", add_json },
};

const struct calls_format *const calls_default_format = &formats[0];

int option_calls_format(void *target, const char *text, struct error *err)
{
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		if (strcasecmp(text, formats[i].name) == 0) {
			*(const struct calls_format **)target = &formats[i];
			return 0;
		}
	return error_set(err, "use text, csv or json", "there is no format '%s'", text);
}
