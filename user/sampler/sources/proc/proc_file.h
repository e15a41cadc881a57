/* A file of /proc that stays open and is read at each sample. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "lib/base/backoff.h"
#include "lib/base/buffer.h"
#include "lib/base/error.h"

struct proc_file {
	const char *path;
	bool is_list; /* see file_reread_list() */
	size_t limit_bytes; /* of a list; all of it at first */
	int fd;
	struct backoff backoff;
};

struct proc_file proc_file_at(const char *path, bool is_list);

/* For a source that is no use without the file. Otherwise the first read opens it. */
int proc_file_open(struct proc_file *file, const char *cure, struct error *err);
void proc_file_close(struct proc_file *file);

/*
 * Replaces `out` with the content. On failure `out` is empty: the fault is reported when it starts
 * and when it ends, and the file is tried less and less often.
 */
bool proc_file_read(struct proc_file *file, struct buffer *out);
