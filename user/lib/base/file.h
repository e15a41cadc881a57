/* Reading small files, those of /proc and /sys above all. Failure is -1 with errno set. */
#pragma once

#include <stdint.h>

#include "lib/base/buffer.h"

/* Closes the descriptor when it leaves scope. */
#define AUTO_CLOSE __attribute__((cleanup(fd_close)))

/* Closes `*fd` unless it is negative, and makes it -1. Keeps errno. */
void fd_close(int *fd);

/* Replaces `out` with the whole file. EFBIG if it has more than `limit_bytes`. */
int file_read(const char *path, size_t limit_bytes, struct buffer *out);

/* These take the path in the style of printf. */
int file_readf(struct buffer *out, size_t limit_bytes, const char *path_format, ...)
	__attribute__((format(printf, 3, 4)));
bool file_exists(const char *path_format, ...) __attribute__((format(printf, 1, 2)));

/* The first line, trimmed. Empty on failure. */
int file_read_line(char *out, size_t size, const char *path_format, ...)
	__attribute__((format(printf, 3, 4)));

/* A file that holds one number, decimal or with 0x. */
int file_read_u64(uint64_t *number, const char *path_format, ...)
	__attribute__((format(printf, 2, 3)));

/*
 * Replace `out` with the present content of an open kernel file, as a rule in one system call.
 * The kernel hands over some files at once (/proc/stat, meminfo, all of sysfs), and lists a page
 * at a time (/proc/net/dev, diskstats, vmstat). Of a list it formats only as much as is asked for.
 * `out` is empty on failure.
 */
int file_reread_whole(int fd, struct buffer *out);
int file_reread_list(int fd, size_t limit_bytes, struct buffer *out);

/* Writes everything, going on after short writes and signals. */
int fd_write_all(int fd, struct span bytes);

/* Raises the limit on open files as far as it goes, and returns it. */
uint64_t fd_raise_limit(void);

/* Opens /dev/null for a closed stdin, stdout or stderr, or a log or a counter would become it. */
void fd_fill_standard(void);
