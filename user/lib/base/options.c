#include "lib/base/options.h"

#include <fnmatch.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/base/buffer.h"
#include "lib/base/clock.h"
#include "lib/base/format.h"

#define OPTIONS_MAX 32
#define HELP_COLUMN 26

/* What getopt_long returns for an operand, for --help, and for the first row's long form. */
enum { OPERAND = 1, HELP = 'h', FIRST_ROW = 256 };

static int argument_kind(const struct option_spec *option)
{
	if (!option->argument)
		return no_argument;
	return option->argument[0] == '[' ? optional_argument : required_argument;
}

static void print_option_help(const struct option_spec *option)
{
	struct span rest = span_of(option->help), line;
	int column = option->letter ? printf("  -%c, ", option->letter) : printf("      ");

	column += printf("--%s", option->name);
	if (argument_kind(option) == optional_argument)
		column += printf("[=%s", option->argument + 1);
	else if (option->argument)
		column += printf(" %s", option->argument);
	for (; span_take_line(&rest, &line); column = 0)
		printf("%*s %.*s\n", column < HELP_COLUMN ? HELP_COLUMN - column : 1, "",
		       SPAN_ARG(line));
}

static void __attribute__((noreturn)) print_help(const struct command_spec *command)
{
	const struct option_spec help = { .letter = 'h', .name = "help", .help = "show this help" };

	printf("%s\n\nOptions:\n", command->usage);
	for (const struct option_spec *option = command->options; option->name; option++)
		print_option_help(option);
	print_option_help(&help);
	if (command->epilogue)
		printf("\n%s\n", command->epilogue);
	exit(EXIT_SUCCESS);
}

void usage_error(const struct command_spec *command, const char *format, ...)
{
	struct error err;

	FORMAT_INTO(err.cause, format);
	error_set_cure(&err, "see '%s --help'", command->name);
	error_print(&err);
	exit(EXIT_USAGE);
}

static void describe_to_getopt(const struct option_spec *options, struct buffer *letters,
			       struct option *words)
{
	int row = 0;

	/* '-' keeps operands in their place; ':' tells a missing argument from a wrong option. */
	buffer_add(letters, "-:h");
	for (; options[row].name && row < OPTIONS_MAX; row++) {
		int kind = argument_kind(&options[row]);

		words[row] = (struct option){ options[row].name, kind, NULL, FIRST_ROW + row };
		if (options[row].letter) {
			buffer_add_char(letters, options[row].letter);
			buffer_add_repeated(letters, ':', (size_t)kind);
		}
	}
	words[row] = (struct option){ "help", no_argument, NULL, HELP };
}

static void apply_option(const struct option_spec *options, int code, void *settings)
{
	const struct option_spec *option = options + (code >= FIRST_ROW ? code - FIRST_ROW : 0);
	struct error err;

	while (code < FIRST_ROW && option->letter != code)
		option++;
	if (option->parse((char *)settings + option->offset, optarg, &err) == 0)
		return;
	if (code < FIRST_ROW)
		error_prefix(&err, "-%c", option->letter);
	else
		error_prefix(&err, "--%s", option->name);
	error_print(&err);
	exit(EXIT_USAGE);
}

struct arguments options_parse(const struct command_spec *command, int argc, char **argv,
			       void *settings)
{
	AUTO_BUFFER struct buffer letters = { 0 };
	struct option words[OPTIONS_MAX + 2] = { 0 };
	struct arguments found = { 0 };

	describe_to_getopt(command->options, &letters, words);
	optind = 0;
	for (;;) {
		int current = optind ? optind : 1;
		int code = getopt_long(argc, argv, buffer_string(&letters), words, NULL);

		if (code == -1) {
			if (current < argc)
				found.after_dashes = argv + optind;
			return found;
		}
		if (code == HELP)
			print_help(command);
		if (code == ':')
			usage_error(command, "%s needs an argument", argv[current]);
		if (code == '?')
			usage_error(command, "unknown option %s", argv[current]);
		if (code == OPERAND)
			string_list_add(&found.operands, optarg);
		else
			apply_option(command->options, code, settings);
	}
}

void options_parse_alone(const struct command_spec *command, int argc, char **argv, void *settings)
{
	struct arguments found = options_parse(command, argc, argv, settings);
	const char *stray = found.after_dashes ? found.after_dashes[0] : NULL;

	if (found.operands.count)
		stray = found.operands.items[0];
	free(found.operands.items);
	if (stray)
		usage_error(command, "unexpected '%s'", stray);
}

int subcommand_run(const struct subcommand *commands, int argc, char **argv)
{
	for (const struct subcommand *command = commands; argc > 1 && command->name; command++)
		if (strcmp(argv[1], command->name) == 0)
			return command->run(argc - 1, argv + 1);
	notice("this program is a part of bpfsample; see 'bpfsample %s --help'", commands->name);
	return EXIT_USAGE;
}

void string_list_add(struct string_list *list, const char *item)
{
	list->items = xreallocarray(list->items, list->count + 1, sizeof(*list->items));
	list->items[list->count++] = item;
}

bool string_list_matches(const struct string_list *patterns, const char *text)
{
	for (size_t i = 0; i < patterns->count; i++)
		if (fnmatch(patterns->items[i], text, 0) == 0)
			return true;
	return false;
}

int option_flag(void *target, const char *text, struct error *err)
{
	*(bool *)target = true;
	return 0;
}

int option_string(void *target, const char *text, struct error *err)
{
	if (!text[0])
		return error_set(err, "give it a value", "the argument is empty");
	*(const char **)target = text;
	return 0;
}

int option_list(void *target, const char *text, struct error *err)
{
	const char *item;

	if (option_string(&item, text, err) < 0)
		return -1;
	string_list_add(target, item);
	return 0;
}

int option_count(void *target, const char *text, struct error *err)
{
	if (!span_to_u64(span_of(text), target) || *(uint64_t *)target == 0)
		return error_set(err, "give a whole number from 1", "'%s' is not a count", text);
	return 0;
}

int option_duration(void *target, const char *text, struct error *err)
{
	if (!duration_parse(text, target) || *(uint64_t *)target == 0)
		return error_set(err, "write it as 10, 0.5, 100ms, 1m or 2h",
				 "'%s' is not a time above zero", text);
	return 0;
}

int option_interval(void *target, const char *text, struct error *err)
{
	const uint64_t *interval_ns = target;

	if (option_duration(target, text, err) < 0)
		return -1;
	if (*interval_ns < 10 * NS_PER_MS || *interval_ns > 3600 * NS_PER_S)
		return error_set(err, "give one from 10ms to 1h",
				 "the interval '%s' is out of range", text);
	return 0;
}
