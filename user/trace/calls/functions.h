/* The functions that the words BINARY:FUNCTION name. */
#pragma once

#include <sys/types.h>

#include "lib/base/index.h"
#include "trace/uprobes/probes.h"
#include "trace/uprobes/walk.h"

/* A symbol's name, demangled with and without parameters. */
struct plain_names {
	char *full, *bare;
};

struct traced_file {
	char *given_name;
	struct binary binary;
	struct plain_names *names; /* for each symbol; NULL unless it can be called */
	struct probe_points points;
	struct index ending_unseen; /* the addresses of functions that may jump out of sight */
};

struct function {
	char *name; /* demangled */
	size_t file;
	uint64_t address;
	uint32_t region_marks[WALK_REGIONS_MAX]; /* of all code that it can get to by jumps */
	size_t region_count;
};

struct functions {
	/* The caller sets these three. The first two say where to look for files. */
	pid_t pid;
	const char *program;
	bool needs_results;

	struct traced_file *files;
	size_t file_count;
	struct function *items;
	size_t count, capacity;
};

/* A function that has several names, or is named twice, is added once. */
int functions_add(struct functions *functions, const char *binary_name, const char *pattern,
		  struct error *err);

void functions_free(struct functions *functions);
