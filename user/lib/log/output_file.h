/* The one way to open what -o names. It keeps every command from destroying data. */
#pragma once

#include <stdbool.h>

#include "lib/base/error.h"

enum output_use {
	OUTPUT_RESULT, /* replaces earlier text, but never measurements or binary data */
	OUTPUT_LOG, /* is read and appended to; the caller checks what it holds */
	OUTPUT_LOG_IN_NEW_FOLDERS, /* likewise, and missing folders are created */
};

struct output_file {
	int fd; /* the caller closes it */
	const char *name; /* for messages */
	bool is_stream; /* not a regular file, or one that the shell opened: it is never cut */
	bool is_shared; /* stdout or stderr goes there too */
};

/*
 * NULL and "-" are stdout. A name such as /dev/stdout gives that descriptor as it is. Disks are
 * refused, and so are the links that safe_open refuses. Nothing is emptied yet, so a command that
 * fails to start leaves earlier results alone.
 */
int output_file_open(struct output_file *file, const char *path, enum output_use use,
		     struct error *err);

/* Removes an earlier result. Call it before the first write. */
int output_file_empty(const struct output_file *file, struct error *err);

/*
 * Checks a path for a result without creating it. Gives 1 if a new file may be renamed to it, 0 if
 * it has to be written in place, or -1.
 */
int output_file_check(const char *path, struct error *err);

/*
 * Gives 0 for text that may be replaced, or HOLDS_MEASUREMENTS. Only bpfsample-report knows other
 * tools' files, so it sets its own function, and the other programs run it.
 */
#define HOLDS_MEASUREMENTS 3
extern int (*output_file_examine)(const char *path);

/* True if a log's text or gzip members stand near the file's start, or behind zeros there. */
bool file_holds_log(int fd);
