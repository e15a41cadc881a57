/* The mounts of NFS and Lustre, from the text of /proc/self/mountinfo. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/model/schema.h"

struct mount {
	struct span device; /* MAJOR:MINOR, which stands for the superblock */
	struct span escaped_path;
	struct span lustre_name; /* empty for NFS */
	bool is_repeat; /* an earlier mount has the same superblock, and so the same counters */
	char path[NAME_MAX_BYTES + 1]; /* cut if need be */
};

/* All zero is an empty one. */
struct mount_table {
	struct mount *mounts; /* in the kernel's order */
	size_t count, capacity;
};

/* Replaces the table's content. The mounts point into `text`. */
void mount_table_parse(struct mount_table *table, struct span text);
void mount_table_free(struct mount_table *table);
