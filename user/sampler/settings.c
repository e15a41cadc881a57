#include "sampler/settings.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/safe_open.h"
#include "sampler/jobs/layout.h"
#include "sampler/sources/sources.h"
#include "sampler/writer/log_name.h"

static int parse_cpus(void *target, const char *text, struct error *err)
{
	if (!cpuset_parse(span_of(text), target) || !cpuset_count(target))
		return error_set(err, "write it as 0,2,4-6", "'%s' is not a list of CPUs", text);
	return 0;
}

static int parse_log_pattern(void *target, const char *text, struct error *err)
{
	AUTO_BUFFER struct buffer path = { 0 };

	if (option_string(target, text, err) < 0)
		return -1;
	return log_name_expand(text, "", 0, &path, err);
}

static int parse_root(void *target, const char *text, struct error *err)
{
	struct stat status;

	if (stat(text, &status) < 0 || !S_ISDIR(status.st_mode))
		return error_set(err, "name one that holds proc/ and sys/", "'%s' is not a folder",
				 text);
	return option_string(target, text, err);
}

static int parse_step(void *target, const char *text, struct error *err)
{
	const uint64_t *step_ns = target;

	if (option_duration(target, text, err) < 0)
		return -1;
	if (*step_ns < NS_PER_MS)
		return error_set(err, "give 1ms or more", "the step '%s' is too short", text);
	return 0;
}

static int parse_peaks(void *target, const char *text, struct error *err)
{
	return parse_step(target, text ?: "100ms", err);
}

static int print_version(void *target, const char *text, struct error *err)
{
	puts("bpfsample " VERSION);
	exit(EXIT_SUCCESS);
}

#define AT(member) offsetof(struct settings, member)

static const struct option_spec options[] = {
	{ 'i', "interval", "TIME",
	  "time between records: 10 (the default), 0.5, 100ms, 1m;\nfrom 10ms to 1h",
	  option_interval, AT(sources.interval_ns) },
	{ 'o', "output", "FILE",
	  "append to FILE, not stdout; gzip if it ends in .gz;\n%h is the host; %Y %m %d %H start new files;\n- gives the log even on a terminal, not a line an interval",
	  parse_log_pattern, AT(log_pattern) },
	{ 'g', "group", "GROUP",
	  "a built-in group, a group file, or a list of events;\nmay be repeated", option_list,
	  AT(sources.groups) },
	{ 'c', "cpus", "CPUS", "CPUs whose counters are read, as 0,2,4-6; default all", parse_cpus,
	  AT(sources.cpus) },
	{ 'I', "interface", "IFACE",
	  "interface or glob whose traffic is counted, or none;\nmay be repeated; default IPoIB, or else physical ones",
	  option_list, AT(sources.interfaces) },
	{ 'P', "port", "PORT",
	  "adapter port or glob, as mlx5_0:1, or none;\nmay be repeated; default all", option_list,
	  AT(sources.ports) },
	{ 'n', "count", "COUNT", "stop after so many records", option_count, AT(record_limit) },
	{ 'S', "duration", "TIME", "stop after so much time", option_duration, AT(duration_ns) },
	{ 0, "user", NULL, "count user mode only; default user and kernel", option_flag,
	  AT(sources.user_only) },
	{ 0, "jobs", "[GLOB]",
	  "count for each job too: those of Slurm and PBS, or the\ncgroups that match, as '/system.slice/*.service'",
	  option_jobs, AT(sources.jobs) },
	{ 0, "fine", "TIME",
	  "counters and IP traffic at this step too, from 1ms;\nRDMA ports have no fine steps",
	  parse_step, AT(sources.fine_ns) },
	{ 0, "peaks", "[TIME]",
	  "the node's highest step of each interval, for IP traffic\nand the group's rates; the step is 100ms by default",
	  parse_peaks, AT(sources.peaks_ns) },
	{ 0, "with", "SOURCES", "add these sources, as jobs,ports; all is each that works here",
	  option_sources, AT(sources.choice.with) },
	{ 0, "without", "SOURCES", "leave these sources out", option_sources,
	  AT(sources.choice.without) },
	{ 0, "only", "SOURCES", "these sources in place of the default ones", option_sources,
	  AT(sources.choice.only) },
	{ 0, "root", "DIR", "sources read DIR/proc and DIR/sys, as of a fixture", parse_root,
	  AT(sources.root) },
	{ 0, "no-tables", NULL, "leave the tables out; report can make them again", option_flag,
	  AT(no_tables) },
	{ 'v', "verbose", NULL, "show libbpf's messages", option_flag, AT(verbose) },
	{ 'V', "version", NULL, "show the version", print_version, 0 },
	{ 0 },
};

static void refuse_none_with_others(const struct command_spec *command,
				    const struct string_list *list, char letter)
{
	for (size_t i = 0; list->count > 1 && i < list->count; i++)
		if (span_is_any_case(span_of(list->items[i]), "none"))
			usage_error(command, "-%c none cannot stand with another -%c", letter,
				    letter);
}

static void check_steps(const struct command_spec *command, const struct source_config *cfg)
{
	if (MAX(cfg->fine_ns, cfg->peaks_ns) >= cfg->interval_ns)
		usage_error(
			command,
			"the step of %s, %g s, must be shorter than the interval, %g s; give a shorter one, or a longer -i",
			cfg->fine_ns > cfg->peaks_ns ? "--fine" : "--peaks",
			(double)MAX(cfg->fine_ns, cfg->peaks_ns) / 1e9,
			(double)cfg->interval_ns / 1e9);
	if (cfg->peaks_ns && cfg->peaks_ns < cfg->fine_ns)
		usage_error(
			command,
			"peaks are found among the fine steps; give --peaks=TIME a step no shorter than that of --fine");
}

/* An option of one source names that source, so it is never dropped in silence. */
static void name_sources_of_options(struct source_config *cfg)
{
	bool has_jobs = cfg->jobs ||
			(cfg->choice.with | cfg->choice.only) & sources_named(span_of("jobs"));
	const struct {
		const char *source;
		bool is_named;
	} uses[] = {
		/* -c also limits the CPUs on which jobs are counted. */
		{ "counters",
		  cfg->groups.count || cfg->user_only || (cpuset_count(&cfg->cpus) && !has_jobs) },
		{ "jobs", has_jobs },
		{ "traffic", cfg->interfaces.count && !list_is_none(&cfg->interfaces) },
		{ "ports", cfg->ports.count && !list_is_none(&cfg->ports) },
	};

	for (size_t i = 0; i < ARRAY_SIZE(uses); i++)
		if (uses[i].is_named)
			cfg->choice.with |= sources_named(span_of(uses[i].source));
}

static void choose_outputs(struct settings *settings)
{
	const char *log = settings->log_pattern;
	pid_t foreground = tcgetpgrp(STDOUT_FILENO);
	bool is_terminal = isatty(STDOUT_FILENO);
	struct stat status;

	if (log && strcmp(log, "-") == 0) {
		settings->log_pattern = NULL;
	} else if (is_terminal && !log) {
		settings->log_pattern = "/dev/null";
		settings->shows_lines = settings->ends_with_terminal = true;
	} else if (is_terminal) {
		/* One that logs in the background leaves the shell's terminal alone. */
		settings->shows_lines =
			(foreground < 0 || foreground == getpgrp()) &&
			!(stat(log, &status) == 0 && fd_is_file(STDOUT_FILENO, &status));
	}
}

void settings_parse(struct settings *settings, int argc, char **argv, const char *other_commands)
{
	AUTO_BUFFER struct buffer epilogue = { 0 };
	struct command_spec command = {
		"bpfsample",
		"Usage: bpfsample [OPTION]... [-- COMMAND...]\n"
		"Log this node's CPU counters, traffic, adapter ports, memory and disks at each interval,\n"
		"until stopped or until COMMAND ends.",
		options,
		NULL,
	};
	struct arguments arguments;
	struct error err;

	sources_describe(&epilogue);
	buffer_printf(&epilogue, "\n\n%s", other_commands);
	command.epilogue = buffer_string(&epilogue);
	*settings = (struct settings){ .sources.interval_ns = DEFAULT_INTERVAL_NS };
	arguments = options_parse(&command, argc, argv, settings);
	if (arguments.operands.count)
		usage_error(&command, "unexpected '%s' (a command to measure goes after --)",
			    arguments.operands.items[0]);
	if (arguments.after_dashes && !arguments.after_dashes[0])
		usage_error(&command, "no command follows --");
	refuse_none_with_others(&command, &settings->sources.interfaces, 'I');
	refuse_none_with_others(&command, &settings->sources.ports, 'P');
	check_steps(&command, &settings->sources);
	name_sources_of_options(&settings->sources);
	if (sources_check_choice(&settings->sources.choice, &err) < 0)
		usage_error(&command, "%s", err.cause);
	settings->command = arguments.after_dashes;
	choose_outputs(settings);
}

void settings_free(struct settings *settings)
{
	free(settings->sources.groups.items);
	free(settings->sources.interfaces.items);
	free(settings->sources.ports.items);
}
