/* Command lines. One table row both parses and documents an option. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "lib/base/error.h"

struct option_spec {
	char letter; /* or 0 */
	const char *name; /* the long form */
	const char *argument; /* its name in the help; NULL for a flag; in [] if optional */
	const char *help; /* may have several lines */
	/* `target` is `offset` bytes into the settings. `text` is NULL without an argument. */
	int (*parse)(void *target, const char *text, struct error *err);
	size_t offset;
};

struct command_spec {
	const char *name; /* as typed, such as "bpfsample report" */
	const char *usage; /* the help above the options */
	const struct option_spec *options; /* ends with a zero row */
	const char *epilogue; /* the help below them, or NULL */
};

struct string_list {
	const char **items; /* points into argv; the owner frees the array alone */
	size_t count;
};

struct arguments {
	struct string_list operands; /* the words that are no options, before any "--" */
	char **after_dashes; /* what follows "--", ending with NULL; NULL without "--" */
};

/* Handles --help itself. On wrong usage it prints cause and cure, and exits with EXIT_USAGE. */
struct arguments options_parse(const struct command_spec *command, int argc, char **argv,
			       void *settings);

/* Likewise, for a command that takes nothing but options. */
void options_parse_alone(const struct command_spec *command, int argc, char **argv, void *settings);

/* Prints the cause, points to the command's help, and exits with EXIT_USAGE. */
void usage_error(const struct command_spec *command, const char *format, ...)
	__attribute__((format(printf, 2, 3), noreturn));

struct subcommand {
	const char *name; /* NULL ends a table */
	int (*run)(int argc, char **argv);
};

/* The main function of a program that bpfsample runs for some of its commands. */
int subcommand_run(const struct subcommand *commands, int argc, char **argv);

void string_list_add(struct string_list *list, const char *item);

/* True if one of the list's shell patterns matches. */
bool string_list_matches(const struct string_list *patterns, const char *text);

/* Parsers for targets of type bool, const char *, struct string_list and uint64_t (above 0). */
int option_flag(void *target, const char *text, struct error *err);
int option_string(void *target, const char *text, struct error *err);
int option_list(void *target, const char *text, struct error *err);
int option_count(void *target, const char *text, struct error *err);

/* Parsers for uint64_t nanoseconds: any duration above 0, and one from 10 ms to 1 h. */
int option_duration(void *target, const char *text, struct error *err);
int option_interval(void *target, const char *text, struct error *err);
