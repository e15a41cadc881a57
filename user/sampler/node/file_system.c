/* The file system that a benchmark runs from: that of $SPEC, or of the current directory. */
#include <mntent.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/statvfs.h>

#include "lib/base/alloc.h"
#include "sampler/node/describe.h"

static bool is_within(const char *path, const char *folder)
{
	size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);

	return strncmp(path, folder, length) == 0 && (!path[length] || path[length] == '/');
}

static void add_mount(struct item *file_system, const char *directory)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	struct item *best = item_new();

	/* Of two mounts at one place, the later hides the earlier. */
	for (const struct mntent *mount; mounts && (mount = getmntent(mounts));) {
		if (!is_within(directory, mount->mnt_dir) ||
		    strlen(mount->mnt_dir) < strlen(item_text(best, "mount_point")))
			continue;
		item_free(best);
		best = item_new();
		item_add_text(best, "mount_point", mount->mnt_dir);
		item_add_text(best, "source", mount->mnt_fsname);
		item_add_text(best, "type", mount->mnt_type);
	}
	item_for_each (field, best)
		item_add_text(file_system, field->key, field->text);
	item_free(best);
	if (mounts)
		endmntent(mounts);
}

void describe_file_system(struct item *node)
{
	struct item *file_system = item_object(node, "file_system");
	const char *spec = getenv("SPEC");
	AUTO_FREE char *directory = realpath(spec && spec[0] ? spec : ".", NULL);
	struct statvfs usage;

	if (!directory || statvfs(directory, &usage) < 0)
		return;
	item_add_text(file_system, "directory", directory);
	add_mount(file_system, directory);
	item_add_number(file_system, "size_bytes", usage.f_blocks * usage.f_frsize);
	item_add_number(file_system, "used_bytes",
			(usage.f_blocks - usage.f_bfree) * usage.f_frsize);
	item_add_number(file_system, "available_bytes", usage.f_bavail * usage.f_frsize);
}
