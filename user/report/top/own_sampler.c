#include "report/top/own_sampler.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/child.h"
#include "lib/base/file.h"
#include "lib/base/options.h"

/* There are two such files at most. /tmp is memory on many nodes. */
#define LOG_MAX_BYTES (32 << 20)
#define MESSAGES_MAX_BYTES (1 << 20)
#define LOG_NAME "/now.log"
#define OLDER_NAME "/before.log"
#define MESSAGES_NAME "/.messages"

static void __attribute__((noreturn)) run(const char *folder, char **options, pid_t parent)
{
	static const char *const defaults[] = { "bpfsample", "-i1", "--with=all", "--no-tables" };
	const char *program = sibling_program("bpfsample");
	struct string_list words = { 0 };
	int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);

	for (size_t i = 0; i < ARRAY_SIZE(defaults); i++)
		string_list_add(&words, defaults[i]);
	string_list_add(&words, xasprintf("-o%s" LOG_NAME, folder));
	while (options && *options)
		string_list_add(&words, *options++);
	string_list_add(&words, NULL);
	dup2(nothing, STDIN_FILENO);
	dup2(nothing, STDOUT_FILENO);
	dup2(open(xasprintf("%s" MESSAGES_NAME, folder), O_WRONLY | O_CREAT | O_CLOEXEC, 0600),
	     STDERR_FILENO);
	prctl(PR_SET_PDEATHSIG, SIGTERM);
	if (getppid() == parent)
		execv(program, (char **)words.items);
	notice("cannot run %s: %s", program, strerror(errno));
	_exit(EXIT_FAILURE);
}

int own_sampler_start(struct own_sampler *sampler, char **options, struct error *err)
{
	const char *place = getenv("TMPDIR");
	char *folder = xasprintf("%s/bpfsample-top.XXXXXX", place && place[0] ? place : "/tmp");
	pid_t parent = getpid();

	if (!mkdtemp(folder)) {
		error_format(err, "set TMPDIR to a folder that you can write", "cannot make %s: %s",
			     folder, strerror(errno));
		free(folder);
		return -1;
	}
	signal(SIGCHLD, SIG_DFL);
	*sampler = (struct own_sampler){ .pid = fork(), .folder = folder };
	if (sampler->pid == 0)
		run(folder, options, parent);
	if (sampler->pid > 0)
		return 0;
	sampler->pid = 0;
	return error_set(err, "raise the limit on processes", "cannot start a sampler: %s",
			 strerror(errno));
}

bool own_sampler_tend(struct own_sampler *sampler)
{
	AUTO_FREE char *log = xasprintf("%s" LOG_NAME, sampler->folder);
	AUTO_FREE char *older = xasprintf("%s" OLDER_NAME, sampler->folder);
	struct stat status;

	/* The sampler notices, and starts a new file. */
	if (stat(log, &status) == 0 && status.st_size > LOG_MAX_BYTES)
		rename(log, older);
	if (sampler->pid && waitpid(sampler->pid, NULL, WNOHANG) != 0)
		sampler->pid = 0;
	return sampler->pid;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
	return remove(path);
}

void own_sampler_stop(struct own_sampler *sampler, struct buffer *messages)
{
	AUTO_FREE char *path = NULL;

	if (!sampler->folder)
		return;
	if (sampler->pid && kill(sampler->pid, SIGTERM) == 0 && kill(sampler->pid, SIGCONT) == 0)
		waitpid(sampler->pid, NULL, 0);
	path = xasprintf("%s" MESSAGES_NAME, sampler->folder);
	if (messages)
		file_read(path, MESSAGES_MAX_BYTES, messages);
	nftw(sampler->folder, remove_entry, 2, FTW_DEPTH | FTW_PHYS);
	free(sampler->folder);
	*sampler = (struct own_sampler){ 0 };
}
