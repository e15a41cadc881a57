/* bpfsample report: wires the stream of samples to a format. */
#include <stdlib.h>
#include <sys/stat.h>

#include "lib/base/alloc.h"
#include "report/analysis/figure_rows.h"
#include "report/analysis/grouping.h"
#include "report/analysis/totals.h"
#include "report/formats/format.h"
#include "report/read/stream.h"
#include "report/report.h"

struct settings {
	const struct format *format;
	const char *output_path;
	const char *group_by;
	const char *baseline;
	bool total;
	bool follow;
	bool fine;
	struct selection selection;
};

#define SETTING(member) offsetof(struct settings, member)

static const struct option_spec options[] = {
	{ 0, "format", "FORMAT", "text (default), line, csv, wide, json, influx, prom or html",
	  option_format, SETTING(format) },
	{ 'o', "output", "FILE", "write to FILE, not to standard output", option_string,
	  SETTING(output_path) },
	{ 0, "total", NULL, "sum the intervals of each host", option_flag, SETTING(total) },
	{ 0, "fine", NULL, "the fine steps of counters and traffic, not the intervals", option_flag,
	  SETTING(fine) },
	{ 0, "group-by", "LABEL,...",
	  "sum hosts and average runs by labels in their paths, as NN:16", option_string,
	  SETTING(group_by) },
	{ 0, "baseline", "GROUP", "the group that speed-ups refer to, as NN:1; default the first",
	  option_string, SETTING(baseline) },
	{ 'f', "follow", NULL, "go on as the logs grow and new ones appear", option_flag,
	  SETTING(follow) },
	{ 0, "from", "TIME", "leave out what is earlier", option_moment, SETTING(selection.from) },
	{ 0, "to", "TIME", "leave out what is later", option_moment, SETTING(selection.to) },
	SELECTION_OPTIONS(SETTING(selection)),
	{ 0, "label", "KEY=PATTERN", "only the files with this label in their path", option_label,
	  SETTING(selection.labels) },
	{ 0, "job", "ID", "only the records in which this job ran", option_string,
	  SETTING(selection.job) },
	{ 0 },
};

static const struct command_spec command = {
	.name = "bpfsample report",
	.usage =
		"Usage: bpfsample report [OPTIONS] FILE|DIR|-...\n\n"
		"Shows what logs hold: for one host the tables and a summary, for many a row each.",
	.options = options,
	.epilogue =
		"TIME is Unix seconds, ISO 8601 (local time unless it has a zone), or such as -2h,\n"
		"counted back from the last record. PATTERN is a name, a shell pattern, or a list of\n"
		"them with commas; these options may be repeated.",
};

struct reporter {
	const struct settings *settings;
	struct report report;
	struct stream stream;
	void *state; /* the format's; NULL until it has begun */
	struct totals totals;
	struct grouping grouping;
};

/* It is written only once, before other threads read it. */
static void count_hosts(struct reporter *reporter)
{
	if (reporter->report.host_count != reporter->stream.host_count)
		reporter->report.host_count = reporter->stream.host_count;
}

static void begin_once(struct reporter *reporter)
{
	if (reporter->state)
		return;
	count_hosts(reporter);
	reporter->state = reporter->settings->format->begin(&reporter->report);
}

static void show(void *context, const struct sample *sample)
{
	struct reporter *reporter = context;
	const struct format *format = reporter->settings->format;
	struct sample shown =
		format->makes_figures ? *sample : figure_rows_add(reporter->report.figures, sample);

	begin_once(reporter);
	format->take(reporter->state, &shown);
	reporter->stream.hide_progress = reporter->report.out->has_used_terminal;
}

static void take(void *context, const struct sample *sample)
{
	struct reporter *reporter = context;
	const struct settings *settings = reporter->settings;

	if (settings->group_by)
		grouping_add(&reporter->grouping, sample);
	else if (settings->total && !settings->format->sums_itself)
		totals_add(&reporter->totals, sample);
	else
		show(reporter, sample);
}

static void add_to_totals(void *totals, const struct sample *sample)
{
	totals_add(totals, sample);
}

static struct sink split(void *context)
{
	struct reporter *reporter = context;
	const struct settings *settings = reporter->settings;
	const struct format *format = settings->format;

	count_hosts(reporter);
	if (settings->group_by)
		return (struct sink){ 0 };
	if (settings->total && !format->sums_itself)
		return (struct sink){ .take = add_to_totals,
				      .context = xcalloc(1, sizeof(struct totals)) };
	if (format->only_sums && format->only_sums(&reporter->report))
		return (struct sink){ .take = format->take,
				      .context = format->begin(&reporter->report) };
	return (struct sink){ 0 };
}

static void join(void *context, void *part)
{
	struct reporter *reporter = context;
	const struct format *format = reporter->settings->format;

	if (!format->sums_itself) {
		totals_join(&reporter->totals, part);
		free(part);
		return;
	}
	if (reporter->stream.sample_count) {
		begin_once(reporter);
		format->join(reporter->state, part);
	}
	format->end(part);
}

static void catch_up(void *context)
{
	struct reporter *reporter = context;
	const struct format *format = reporter->settings->format;

	if (reporter->settings->follow && reporter->state && format->pause)
		format->pause(reporter->state);
	output_flush(reporter->report.out);
}

static int read_and_show(struct reporter *reporter)
{
	const struct sink shown = { .take = show, .context = reporter };
	int result = stream_read(&reporter->stream);
	struct error err;

	totals_give(&reporter->totals, &shown);
	if (reporter->grouping.keys && grouping_give(&reporter->grouping, &shown, &err) < 0) {
		error_print(&err);
		return -1;
	}
	if (reporter->settings->fine && reporter->stream.sample_count &&
	    !reporter->stream.has_steps) {
		notice("these records have no fine steps; the sampler writes them with --fine TIME");
		return -1;
	}
	if (result == 0 && !reporter->stream.sample_count && reporter->stream.miss)
		notice("the selection leaves no record: nothing matches %s",
		       miss_option(reporter->stream.miss));
	else if (result == 0 && !reporter->stream.sample_count)
		notice("there is no finished record yet");
	if (result == 0)
		begin_once(reporter);
	return result;
}

static bool has_pipe(struct string_list paths)
{
	struct stat status;

	for (size_t i = 0; i < paths.count; i++)
		if (strcmp(paths.items[i], "-") == 0 ||
		    (stat(paths.items[i], &status) == 0 && !S_ISREG(status.st_mode) &&
		     !S_ISDIR(status.st_mode)))
			return true;
	return false;
}

static void read_again_if_wanted(struct reporter *reporter)
{
	const struct format *format = reporter->settings->format;

	if (!reporter->state || !format->wants_again || !format->wants_again(reporter->state))
		return;
	reporter->stream.is_quiet = true;
	stream_read(&reporter->stream);
}

static enum steps_wanted steps_wanted_by(const struct settings *settings)
{
	if (settings->fine)
		return STEPS_ALONE;
	return settings->format->takes_steps && !settings->group_by ? STEPS_TOO : STEPS_NONE;
}

static int write_report(struct settings *settings, struct string_list paths, struct output *out)
{
	struct catalog catalog = { 0 };
	struct figure_rows figures;
	struct reporter reporter = {
		.settings = settings,
		.report = { .out = out,
			    .selection = &settings->selection,
			    .figures = &figures,
			    .total = settings->total,
			    .fine = settings->fine,
			    .follow = settings->follow,
			    .can_read_again = !settings->follow && !has_pipe(paths) },
		.stream = { .paths = paths,
			    .selection = &settings->selection,
			    .catalog = &catalog,
			    .sink = { .take = take,
				      .pause = catch_up,
				      .context = &reporter,
				      .split = split,
				      .join = join },
			    .follow = settings->follow,
			    .steps = steps_wanted_by(settings),
			    .group_by = settings->group_by,
			    .output_path = out->path },
		.grouping = { .keys = settings->group_by,
			      .baseline = settings->baseline,
			      .selection = &settings->selection,
			      .catalog = &catalog },
	};
	int result;

	figure_rows_init(&figures, &settings->selection, !settings->format->makes_figures);
	if (settings->group_by)
		grouping_widen(&settings->selection);
	result = read_and_show(&reporter);
	read_again_if_wanted(&reporter);
	if (reporter.state)
		settings->format->end(reporter.state);
	if (result == 0)
		output_touch(out);
	grouping_free(&reporter.grouping);
	totals_free(&reporter.totals);
	figure_rows_free(&figures);
	catalog_free(&catalog);
	return result;
}

int report_command(int argc, char **argv)
{
	struct settings settings = { .format = &text_format };
	struct arguments arguments = options_parse(&command, argc, argv, &settings);
	struct output out = output_to(settings.output_path);
	int result;

	for (char **word = arguments.after_dashes; word && *word; word++)
		string_list_add(&arguments.operands, *word);
	if (!arguments.operands.count)
		usage_error(&command, "no log is named");
	settings.total |= settings.group_by != NULL;
	if (settings.follow && (settings.total || settings.selection.to.kind != MOMENT_UNSET))
		usage_error(
			&command,
			"--follow has no end, so --to, --total and --group-by do not go with it");
	if (settings.follow && settings.format == &wide_format)
		usage_error(&command,
			    "--format wide knows its columns only at the end, so it cannot follow");
	if (settings.baseline && !settings.group_by)
		usage_error(&command, "--baseline names one of the groups of --group-by");
	result = write_report(&settings, arguments.operands, &out);
	output_close(&out);
	selection_free(&settings.selection);
	free(arguments.operands.items);
	return result < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
