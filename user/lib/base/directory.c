#include "lib/base/directory.h"

#include <limits.h>
#include <stdlib.h>

#include "lib/base/format.h"

static int is_visible(const struct dirent *entry)
{
	return entry->d_name[0] != '.';
}

struct directory directory_list_at(int (*wanted)(const struct dirent *), int fd, const char *path)
{
	struct directory found = { 0 };

	found.count = scandirat(fd, path, &found.entries, wanted ?: is_visible, versionsort);
	return found.count < 0 ? (struct directory){ 0 } : found;
}

struct directory directory_list(int (*wanted)(const struct dirent *), const char *path_format, ...)
{
	struct directory found = { 0 };
	char path[PATH_MAX];

	FORMAT_INTO(path, path_format);
	/* Not scandirat: the fabric simulator ibsim shows its adapters by wrapping scandir. */
	found.count = scandir(path, &found.entries, wanted ?: is_visible, versionsort);
	return found.count < 0 ? (struct directory){ 0 } : found;
}

void directory_free(struct directory *directory)
{
	for (int i = 0; i < directory->count; i++)
		free(directory->entries[i]);
	free(directory->entries);
}
