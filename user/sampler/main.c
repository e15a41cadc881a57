/* bpfsample: runs the sampler, or the command that the first word names. */
#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/base/child.h"
#include "lib/base/file.h"
#include "lib/base/nearest.h"
#include "lib/base/options.h"
#include "sampler/commands.h"
#include "sampler/node/node.h"
#include "sampler/sampler.h"
#include "sampler/sources/gpu/helper.h"
#include "sampler/sources/pause.h"

#define TYPING_SLIPS_MAX 2

/* What the sampler does not need lives in other programs, so that root's process stays small. */
static const struct command {
	const char *word;
	const char *summary;
	int (*run)(int argc, char **argv);
	const char *program; /* in our own folder */
} commands[] = {
	{ "top", "show this node now, or any moment of a log", NULL, "bpfsample-report" },
	{ "report", "turn logs into tables, rows or a page", NULL, "bpfsample-report" },
	{ "explain", "say why a job or a command was slow", explain_or_run, NULL },
	{ "compare", "set two logs, or other tools' files, side by side", NULL,
	  "bpfsample-report" },
	{ "check", "say what this node can measure, and the cure for what it cannot", check_command,
	  NULL },
	{ "groups", "list the groups of events, or explain one", groups_command, NULL },
	{ "info", "describe this node", info_command, NULL },
	{ "pause", "have the running samplers release the counters and GPUs", pause_command, NULL },
	{ "resume", "let them take those again", resume_command, NULL },
	{ "mpitrace", "trace an MPI job for SimGrid, and profile it", NULL, "bpfsample-trace" },
	{ "calls", "count and time the calls of functions in a program", NULL, "bpfsample-trace" },
};

static void parse_settings(struct settings *settings, int argc, char **argv)
{
	AUTO_BUFFER struct buffer help = { 0 };

	buffer_add(&help, "Other commands, each with its own --help:");
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		buffer_printf(&help, "\n  bpfsample %-9s %s", commands[i].word,
			      commands[i].summary);
	settings_parse(settings, argc, argv, buffer_string(&help));
}

static void __attribute__((noreturn)) refuse_unknown_command(const char *word)
{
	const struct command_spec ours = { .name = "bpfsample" };
	struct nearest nearest = { .wanted = word };

	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		nearest_offer(&nearest, span_of(commands[i].word));
	if (nearest.best[0].distance <= TYPING_SLIPS_MAX)
		usage_error(&ours, "there is no command '%s' (did you mean '%s'?)", word,
			    nearest.best[0].name);
	usage_error(&ours, "there is no command '%s' (a program to measure goes after --)", word);
}

int main(int argc, char **argv)
{
	struct settings settings;
	int status;

	for (size_t i = 0; argc > 1 && i < ARRAY_SIZE(commands); i++)
		if (strcmp(argv[1], commands[i].word) == 0)
			return commands[i].run ? commands[i].run(argc - 1, argv + 1) :
						 sibling_exec(commands[i].program, argv);
	if (argc > 1 && strcmp(argv[1], GPU_HELPER_COMMAND) == 0)
		return gpu_helper_command(argc - 1, argv + 1);
	if (argc > 1 && strcmp(argv[1], "help") == 0)
		argv[1] = "--help";
	if (argc > 1 && argv[1][0] != '-')
		refuse_unknown_command(argv[1]);
	fd_fill_standard();
	parse_settings(&settings, argc, argv);
	status = sampler_run(&settings);
	settings_free(&settings);
	return status;
}
