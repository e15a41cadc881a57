/* /proc/self/mountstats and mountinfo, whose mount points and servers' names come from outside. */
#include "sampler/sources/fs/nfs.h"

#include "../harness.h"
#include "sampler/sources/fs/mount_table.h"

void fuzz(struct span input)
{
	struct mount_table table = { 0 };
	struct span rest = input, path;
	struct fs_totals totals;

	while (nfs_next_mount(&rest, &path)) {
		nfs_take_totals(&rest, &totals);
		require(!rest.length || span_starts(rest, "device "));
		for (int i = 0; i < FS_COUNTS; i++)
			require(totals.counts[i].state == STATE_OK ||
				totals.counts[i].state == STATE_MISSING);
	}
	mount_table_parse(&table, input);
	require(!table.count || !table.mounts[0].is_repeat);
	for (size_t i = 0; i < table.count; i++)
		require(strlen(table.mounts[i].path) <= table.mounts[i].escaped_path.length);
	mount_table_free(&table);
}
