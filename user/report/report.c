/* bpfsample report: wires the stream of samples to a format. */
#include <stdlib.h>

#include "report/commands.h"
#include "report/output/format.h"
#include "report/stream.h"
#include "report/totals.h"

struct settings {
	const struct format *format;
	const char *output_path;
	bool total;
	struct selection selection;
};

#define SETTING(member) offsetof(struct settings, member)

static const struct option_spec options[] = {
	{ 0, "format", "FORMAT", "text (default), csv, json, influx or prom", option_format,
	  SETTING(format) },
	{ 'o', "output", "FILE", "write to FILE, not to standard output", option_string,
	  SETTING(output_path) },
	{ 0, "total", NULL, "sum the intervals of each host", option_flag, SETTING(total) },
	{ 0 },
};

static const struct command_spec command = {
	.name = "bpfsample report",
	.usage = "Usage: bpfsample report [OPTIONS] FILE...\n\nShows what logs hold.",
	.options = options,
};

struct reporter {
	const struct format *format;
	struct report report;
	void *state; /* the format's; NULL until it has begun */
	struct totals totals;
};

static void begin_once(struct reporter *reporter)
{
	if (!reporter->state)
		reporter->state = reporter->format->begin(&reporter->report);
}

static void show(void *context, const struct sample *sample)
{
	struct reporter *reporter = context;

	begin_once(reporter);
	reporter->format->take(reporter->state, sample);
}

static void add_to_totals(void *context, const struct sample *sample)
{
	struct reporter *reporter = context;

	totals_add(&reporter->totals, sample);
}

static int write_report(const struct settings *settings, struct string_list paths,
			struct output *out)
{
	struct catalog catalog = { 0 };
	struct reporter reporter = {
		.format = settings->format,
		.report = { .out = out,
			    .selection = &settings->selection,
			    .total = settings->total },
	};
	bool sums = settings->total && !settings->format->sums_itself;
	struct stream stream = {
		.paths = paths,
		.selection = &settings->selection,
		.catalog = &catalog,
		.sink = { .take = sums ? add_to_totals : show, .context = &reporter },
	};
	int result = stream_read(&stream);

	totals_give(&reporter.totals, &(struct sink){ .take = show, .context = &reporter });
	if (result == 0)
		begin_once(&reporter);
	if (reporter.state)
		reporter.format->end(reporter.state);
	totals_free(&reporter.totals);
	catalog_free(&catalog);
	return result;
}

int report_command(int argc, char **argv)
{
	struct settings settings = { .format = &text_format };
	struct arguments arguments = options_parse(&command, argc, argv, &settings);
	struct output out;
	struct error err;
	int result;

	for (char **word = arguments.after_dashes; word && *word; word++)
		string_list_add(&arguments.operands, *word);
	if (!arguments.operands.count)
		usage_error(&command, "no log is named");
	result = output_open(&out, settings.output_path, &arguments.operands, &err);
	if (result < 0)
		error_print(&err);
	else
		result = write_report(&settings, arguments.operands, &out);
	output_close(&out);
	free(arguments.operands.items);
	return result < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
