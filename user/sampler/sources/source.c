#include "sampler/sources/source.h"

#include <fcntl.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "sampler/jobs/job_table.h"

/* Set before any source's thread starts. */
static const char *root = "";

int notify_when_readable(int fd)
{
	/* SIGIO lets the sampler sleep in one call that watches no descriptors. */
	if (fcntl(fd, F_SETOWN, getpid()) < 0)
		return -1;
	return fcntl(fd, F_SETFL, O_NONBLOCK | O_ASYNC);
}

struct job_table *source_job_table(const struct source_config *cfg, struct error *err)
{
	if (!cfg->shared->job_table)
		cfg->shared->job_table = job_table_new(cfg->jobs, err);
	return cfg->shared->job_table;
}

const char *source_root(void)
{
	return root;
}

void source_set_root(const char *folder)
{
	root = folder ?: "";
}

int source_open_file(const char *path, int flags)
{
	AUTO_FREE char *whole = xasprintf("%s%s", root, path);

	return open(whole, flags | O_CLOEXEC);
}
