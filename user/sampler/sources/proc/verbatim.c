/* The source of the files that a record holds unchanged. Only readers parse them. */
#include <stdlib.h>

#include "lib/base/alloc.h"
#include "sampler/sources/proc/proc_file.h"
#include "sampler/sources/sources.h"

struct verbatim {
	struct proc_file netdev;
	struct proc_file stat;
};

static int verbatim_open(const struct source_config *cfg, struct run *run, void **state,
			 struct error *err)
{
	struct verbatim *files = *state = xcalloc(1, sizeof(*files));

	files->netdev = proc_file_at("/proc/net/dev", true);
	files->stat = proc_file_at("/proc/stat", false);
	return 0;
}

static void verbatim_sample(void *state, struct sampling *sample)
{
	struct verbatim *files = state;

	proc_file_read(&files->netdev, &sample->snapshot->netdev);
	proc_file_read(&files->stat, &sample->snapshot->stat);
}

static void verbatim_close(void *state)
{
	struct verbatim *files = state;

	proc_file_close(&files->netdev);
	proc_file_close(&files->stat);
	free(files);
}

const struct source_ops verbatim_source = {
	.name = "/proc",
	.open = verbatim_open,
	.sample = verbatim_sample,
	.close = verbatim_close,
};
