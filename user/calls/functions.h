/* The functions that the words BINARY:FUNCTION name. */
#pragma once

#include <sys/types.h>

#include "uprobes/walk.h"

struct traced_file {
	struct binary binary;
	bool is_plain_program; /* nothing in its processes reads a return address or skips a frame
				*/
};

struct function {
	char *name; /* demangled */
	size_t file;
	uint64_t address;
	struct walk walk;
};

struct functions {
	/* The caller sets these two, which say where to look for files. */
	pid_t pid;
	const char *program;

	struct traced_file *files;
	size_t file_count;
	struct function *items;
	size_t count, capacity;
};

/* A function that has several names, or is named twice, is added once. */
int functions_add(struct functions *functions, const char *binary_name, const char *pattern,
		  struct error *err);

void functions_free(struct functions *functions);
