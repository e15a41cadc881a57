/* Looking at both ends of an existing file before appending to it. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* True if the file starts as our logs do, or as one that was cut within its first word. */
bool log_starts_as_ours(int fd, bool gzip);

/*
 * How much of the file to keep: all but a last header or record that was never finished. What
 * someone else has added is kept. Returns -1 with errno set if the file cannot be read.
 */
off_t log_finished_size(int fd, off_t size, bool gzip);
