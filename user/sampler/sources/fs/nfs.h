/* The NFS client's counters, from the text of /proc/self/mountstats. */
#pragma once

#include "sampler/sources/fs/totals.h"

/*
 * Takes the text up to the next NFS mount's first line off `rest`, and gives its mount point, with
 * the kernel's escapes. False if there is none.
 */
bool nfs_next_mount(struct span *rest, struct span *mount_point);

/* Takes that mount's other lines off `rest`. A damaged line costs the counts that it is part of. */
void nfs_take_totals(struct span *rest, struct fs_totals *totals);

static inline bool nfs_is_type(struct span type)
{
	return span_is(type, "nfs") || span_is(type, "nfs4");
}
