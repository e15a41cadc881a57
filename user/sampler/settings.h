/* The sampler's command line. */
#pragma once

#include "sampler/sources/source.h"

#define DEFAULT_INTERVAL_NS (10 * 1000000000ULL)

struct settings {
	struct source_config sources;
	const char *log_pattern; /* NULL for stdout */
	uint64_t record_limit; /* 0 for none */
	uint64_t duration_ns; /* 0 for none */
	bool shows_lines; /* on stdout, which is a terminal */
	bool ends_with_terminal; /* nothing is kept, so the lines are all that it runs for */
	bool no_tables;
	bool verbose;
	char **command; /* or NULL */
};

/* Exits on wrong usage, and after --help or --version. `other_commands` is part of the help. */
void settings_parse(struct settings *settings, int argc, char **argv, const char *other_commands);
void settings_free(struct settings *settings);
