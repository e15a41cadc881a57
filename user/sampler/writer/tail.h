/* Looking at both ends of an existing file before appending to it. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* True if the file starts as our logs do, or as one that was cut within its first word. */
bool log_starts_as_ours(int fd, bool gzip);

/* What follows the last finished header or record. */
struct log_tail {
	enum {
		TAIL_KEPT, /* nothing, or bytes that readers use or pass over */
		TAIL_TORN, /* looks like one unfinished write, and holds no whole record */
		TAIL_DAMAGED, /* gzip data that may hold records; zcat would stop there for good */
	} kind;
	off_t start;
	off_t end; /* only zeros follow */
};

/* Fails with errno set if the file cannot be read. */
int log_find_tail(int fd, off_t size, bool gzip, struct log_tail *tail);
