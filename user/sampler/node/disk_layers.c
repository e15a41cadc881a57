#include "sampler/node/disk_layers.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/directory.h"
#include "lib/base/file.h"
#include "lib/model/layers.h"

#define DEVICE_PATH "%s/sys/dev/block/%.*s"
#define DEPTH_MAX 16

/* The folder of the disk that has this device, which may be one of its partitions. Or NULL. */
static char *whole_disk(const char *device)
{
	AUTO_FREE char *disk =
		xasprintf("%s/%s", device, file_exists("%s/partition", device) ? ".." : ".");

	return realpath(disk, NULL);
}

/* sysfs writes cciss/c0d0 as cciss!c0d0. */
static void add_name(const char *disk, struct buffer *lower)
{
	if (lower->length)
		buffer_add_char(lower, ' ');
	for (const char *at = strrchr(disk, '/') + 1; *at; at++)
		buffer_add_char(lower, (char)(*at == '!' ? '/' : *at));
}

static void add_below(const char *device, int depth, struct buffer *lower)
{
	AUTO_DIRECTORY struct directory slaves = directory_list(NULL, "%s/slaves", device);

	for (int i = 0; depth < DEPTH_MAX && i < slaves.count; i++) {
		AUTO_FREE char *slave =
			xasprintf("%s/slaves/%s", device, slaves.entries[i]->d_name);
		AUTO_FREE char *disk = whole_disk(slave);

		if (disk) {
			add_name(disk, lower);
			add_below(disk, depth + 1, lower);
		}
	}
}

void disk_add_lower(const char *root, struct span number, struct buffer *lower)
{
	AUTO_FREE char *device = xasprintf(DEVICE_PATH, root, SPAN_ARG(number));

	add_below(device, 0, lower);
}

bool disk_is_stacked(struct span number)
{
	AUTO_BUFFER struct buffer lower = { 0 };
	char device[PATH_MAX], target[PATH_MAX];
	ssize_t length;

	snprintf(device, sizeof(device), DEVICE_PATH, "", SPAN_ARG(number));
	length = readlink(device, target, sizeof(target) - 1);
	if (length < 0)
		return false;
	target[length] = '\0';
	if (layers_is_stacked_name("disk", basename(target)))
		return true;
	/* This is asked at each sample, and a disk on a bus has nothing below it. */
	if (strstr(target, "/virtual/block/"))
		add_below(device, 0, &lower);
	return lower.length;
}
