/* One log file, or stream, that takes whole writes or none. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "lib/base/buffer.h"
#include "lib/base/error.h"

struct log_file {
	int fd; /* -1 while closed */
	bool is_regular; /* and opened by its name, so that we may cut and sync it */
	bool is_private; /* set before opening: only its owner may read it */
	bool gzip;
	bool needs_line_end; /* someone else's last line lacks it */
	bool continues; /* its last bytes are those that we wrote last, so it needs no header */
	dev_t device; /* these three outlast a close */
	ino_t inode;
	off_t size;
	struct libdeflate_compressor *compressor;
	struct buffer compressed;
};

/*
 * Locks the file, checks that it is our log, and mends it. `pattern` is what -o gave and `path` its
 * expansion; both are NULL for stdout.
 */
int log_file_open(struct log_file *file, const char *path, const char *pattern, struct error *err);
void log_file_close(struct log_file *file);
void log_file_free(struct log_file *file);

/* False if the file has been moved, deleted, truncated or written to by someone else. */
bool log_file_is_intact(const struct log_file *file, const char *path);

/*
 * One write; in a .gz file, one member. What a failed write left is cut away. Sets errno, to ESTALE
 * if the file turns out to have been truncated.
 */
int log_file_append(struct log_file *file, struct span text);
