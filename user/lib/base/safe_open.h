/* Opening a file to write as root, in folders that others may write to. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

#include "lib/base/error.h"

/*
 * As open(2) with mode 0644, but follows only links made by root, by us, or by the user who ran
 * sudo. With `make_folders` it creates the folders that are missing. Returns the descriptor or -1.
 */
int safe_open(const char *path, int flags, bool make_folders, struct error *err);

struct safe_request {
	int flags;
	mode_t mode;
	bool make_folders;
	/* Is set if the path names a descriptor of ours, as /dev/stdout does. That is duplicated.
	 */
	bool is_inherited;
};

/* The same in full. On failure errno is set too. */
int safe_open_as(const char *path, struct safe_request *request, struct error *err);

bool fd_is_file(int fd, const struct stat *file);
bool is_sudo_caller(uid_t user);
