/* Reads the counters of all NFS and Lustre mounts. It asks no server, and opens no mount point. */
#pragma once

#include "lib/base/directory.h"
#include "sampler/sources/fs/mount_table.h"
#include "sampler/sources/fs/totals.h"
#include "sampler/sources/worker.h"

/* The texts are valid until the next reading. */
struct superblock_reading {
	struct span key; /* NFS's device number, or Lustre's instance */
	const char *name; /* its first mount point; Lustre's instance where that is unknown */
	struct fs_totals totals;
};

struct clients {
	struct superblock_reading *readings;
	size_t count;
	bool has_lustre; /* its module is loaded, so other namespaces may mount it unseen */

	/* The rest is private. */
	size_t capacity;
	int table_fd;
	bool is_table_current;
	struct mount_table table;
	struct buffer table_text, text;
	struct directory instances;
};

/* True if this node has the module or the mount helper of either client. */
bool clients_exist(void);

/* A descriptor for mounts_have_changed(). Fails with errno set. */
int mounts_watch(void);

/* True if anything was mounted or unmounted since the last call, or since the watch began. */
bool mounts_have_changed(int watch_fd);

/* The context of a worker with `clients_worker_ops`. */
struct clients *clients_new(void);
extern const struct worker_ops clients_worker_ops;
