#include "sampler/sources/source.h"

#include <fcntl.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "sampler/jobs/job_table.h"
#include "sampler/tasks/task_watch.h"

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
		cfg->shared->job_table = job_table_new(cfg->jobs, cfg->command, err);
	return cfg->shared->job_table;
}

struct task_watch *source_task_watch(const struct source_config *cfg, bool times_io_waits,
				     struct error *err)
{
	/* Without a job table, no thread has a job. */
	if (!cfg->shared->task_watch)
		cfg->shared->task_watch =
			task_watch_new(source_job_table(cfg, err), times_io_waits, err);
	return cfg->shared->task_watch;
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
