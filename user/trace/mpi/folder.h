/* The output folder. It may be a user's while we are root, so no link in it is ever followed. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/span.h"

#define INDEX_NAME "index.txt"
#define PROFILE_NAME "profile.txt"

struct folder {
	int fd;
	char *path; /* absolute */
};

/*
 * Creates it if need be, and fails unless it can be written. It fails too if a file there has a
 * name that a trace needs, and is not of an earlier run.
 */
int folder_open(struct folder *folder, const char *path, struct error *err);
void folder_close(struct folder *folder);

/* A new file to write and read; one of that name is never replaced. Returns the descriptor or -1.
 */
int folder_create(const struct folder *folder, const char *name, struct error *err);

/* Leaves no file if it fails. */
int folder_write(const struct folder *folder, const char *name, struct span text,
		 struct error *err);

/* Cause and cure for the errno of a write that failed. Returns -1. */
int folder_write_error(const struct folder *folder, const char *name, int code, struct error *err);

/* Removes the files of an earlier run, and no others. */
void folder_remove_trace(const struct folder *folder);

/* A whole file as memory, which outlasts the descriptor. Fails with errno set. */
int file_map(int fd, struct span *content);
void file_unmap(struct span *content);
