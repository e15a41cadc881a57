#include "report/analysis/disks.h"

#include "lib/base/alloc.h"
#include "lib/base/buffer.h"
#include "lib/base/index.h"

/* A log does not say what lies on what, but the kernel's names do. */
static const char *const stacked_drivers[] = { "dm-",	 "md", "loop", "drbd",
					       "bcache", "zd", "zram", "ram" };

/* With NVMe multipath, the I/O of nvme0n1 counts again for its paths, such as nvme0c1n1. */
static void note_if_path(struct index *multipath_heads, const char *name)
{
	const char *controller = span_starts(span_of(name), "nvme") ? strchr(name, 'c') : NULL;
	AUTO_BUFFER struct buffer head = { 0 };

	if (!controller)
		return;
	buffer_add_span(&head, (struct span){ name, (size_t)(controller - name) });
	buffer_add(&head, strchrnul(controller, 'n'));
	index_entry(multipath_heads, buffer_span(&head))->item = multipath_heads;
}

static bool is_stacked(const struct index *multipath_heads, const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(stacked_drivers); i++)
		if (name[0] == stacked_drivers[i][0] &&
		    span_starts(span_of(name), stacked_drivers[i]))
			return true;
	return index_find(multipath_heads, span_of(name));
}

size_t disks_drop_stacked(const struct block **disks, size_t count)
{
	struct index multipath_heads = { 0 };
	size_t kept = 0;

	for (size_t i = 0; i < count; i++)
		note_if_path(&multipath_heads, disks[i]->name);
	for (size_t i = 0; i < count; i++)
		if (!is_stacked(&multipath_heads, disks[i]->name))
			disks[kept++] = disks[i];
	index_free(&multipath_heads, NULL);
	return kept ?: count;
}
