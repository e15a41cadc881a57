/* Opening a file to write as root, in folders that others may write to. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "lib/base/error.h"

/*
 * As open(2) with mode 0644, but follows only links made by root, by us, or by the user who ran
 * sudo. With `make_folders` it creates the folders that are missing. Returns the descriptor or -1.
 */
int safe_open(const char *path, int flags, bool make_folders, struct error *err);

bool is_sudo_caller(uid_t user);
