#include "sampler/settings.h"

#include <stdio.h>
#include <stdlib.h>

#include "sampler/jobs/layout.h"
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
	if (strcmp(text, "-") == 0)
		*(const char **)target = NULL;
	return log_name_expand(text, "", 0, &path, err);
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
	  "append to FILE, not stdout; gzip if it ends in .gz;\n%h is the host; %Y %m %d %H start new files",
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
		if (strcmp(list->items[i], "none") == 0)
			usage_error(command, "-%c none cannot stand with another -%c", letter,
				    letter);
}

void settings_parse(struct settings *settings, int argc, char **argv, const char *other_commands)
{
	const struct command_spec command = {
		"bpfsample",
		"Usage: bpfsample [OPTION]... [-- COMMAND...]\n"
		"Log this node's CPU counters, traffic, adapter ports, memory and disks at each interval,\n"
		"until stopped or until COMMAND ends. Needs root.",
		options,
		other_commands,
	};
	struct arguments arguments;

	*settings = (struct settings){ .sources.interval_ns = DEFAULT_INTERVAL_NS };
	arguments = options_parse(&command, argc, argv, settings);
	if (arguments.operands.count)
		usage_error(&command, "unexpected '%s' (a command to measure goes after --)",
			    arguments.operands.items[0]);
	if (arguments.after_dashes && !arguments.after_dashes[0])
		usage_error(&command, "no command follows --");
	refuse_none_with_others(&command, &settings->sources.interfaces, 'I');
	refuse_none_with_others(&command, &settings->sources.ports, 'P');
	settings->command = arguments.after_dashes;
}

void settings_free(struct settings *settings)
{
	free(settings->sources.groups.items);
	free(settings->sources.interfaces.items);
	free(settings->sources.ports.items);
}
