/* The entries of a directory, in the order of their names, with node2 before node10. */
#pragma once

#include <dirent.h>

struct directory {
	struct dirent **entries;
	int count;
};

#define AUTO_DIRECTORY __attribute__((cleanup(directory_free)))

/*
 * Lists a printf-style path; empty if it cannot be read. Without `wanted`, it has all names that do
 * not start with a dot.
 */
struct directory directory_list(int (*wanted)(const struct dirent *), const char *path_format, ...)
	__attribute__((format(printf, 2, 3)));

/* The same for a path below an open directory. */
struct directory directory_list_at(int (*wanted)(const struct dirent *), int fd, const char *path);

void directory_free(struct directory *directory);
