/* The source of the files that a record holds unchanged. Only readers parse them. */
#include <stdlib.h>

#include "lib/base/alloc.h"
#include "sampler/sources/proc/proc_file.h"
#include "sampler/sources/source.h"

struct snapshot_files {
	struct proc_file netdev;
	struct proc_file stat;
};

static int snapshot_open(const struct source_config *cfg, struct run *run, void **state,
			 struct error *err)
{
	struct snapshot_files *files = *state = xcalloc(1, sizeof(*files));

	files->netdev = proc_file_at("/proc/net/dev", true);
	files->stat = proc_file_at("/proc/stat", false);
	return 0;
}

static void snapshot_sample(void *state, struct sampling *sample)
{
	struct snapshot_files *files = state;

	proc_file_read(&files->netdev, &sample->snapshot->netdev);
	proc_file_read(&files->stat, &sample->snapshot->stat);
}

static void snapshot_close(void *state)
{
	struct snapshot_files *files = state;

	proc_file_close(&files->netdev);
	proc_file_close(&files->stat);
	free(files);
}

const struct source_ops snapshot_source = {
	.name = "snapshot",
	.open = snapshot_open,
	.sample = snapshot_sample,
	.close = snapshot_close,
};
