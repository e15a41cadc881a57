#include "trace/mpi/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/safe_open.h"

/* So that sudo's caller can join or remove the trace. Only where they could have made it too. */
static void give_to_caller(int fd)
{
	struct stat parent;

	if (fstatat(fd, "..", &parent, 0) == 0 && is_sudo_caller(parent.st_uid) &&
	    fchown(fd, parent.st_uid, parent.st_gid) < 0)
		notice("cannot give the new folder to user %u: %s", parent.st_uid, strerror(errno));
}

/* The folder is the one where a trial file turns out to be. */
int folder_open(struct folder *folder, const char *path, struct error *err)
{
	AUTO_FREE char *name =
		xasprintf(".trial-%d-%llu", getpid(), (unsigned long long)monotonic_ns());
	AUTO_FREE char *trial_path = xasprintf("%s/%s", path, name);
	AUTO_CLOSE int trial_fd = -1;
	AUTO_FREE char *link = NULL, *found = NULL;
	bool is_new = access(path, F_OK) < 0;

	*folder = (struct folder){ .fd = -1 };
	trial_fd = safe_open(trial_path, O_WRONLY | O_CREAT | O_EXCL, true, err);
	if (trial_fd < 0)
		return -1;
	link = xasprintf("/proc/self/fd/%d", trial_fd);
	found = realpath(link, NULL);
	fd_close(&trial_fd);
	folder->path = xstrdup(found ? dirname(found) : "");
	folder->fd = open(folder->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (is_new)
		give_to_caller(folder->fd);
	if (unlinkat(folder->fd, name, 0) < 0)
		error_format(err, "choose another folder", "cannot use %s: %s", path,
			     strerror(errno));
	else if (strpbrk(folder->path, "\r\n"))
		error_format(err, "choose another folder",
			     "an index cannot name %s, whose path has a line break", path);
	else
		return 0;
	folder_close(folder);
	return -1;
}

void folder_close(struct folder *folder)
{
	fd_close(&folder->fd);
	free(folder->path);
	folder->path = NULL;
}

int folder_write_error(const struct folder *folder, const char *name, int code, struct error *err)
{
	return error_set(err, code == ENOSPC || code == EDQUOT ? "free some space" : NULL,
			 "cannot write %s/%s: %s", folder->path, name, strerror(code));
}

int folder_create(const struct folder *folder, const char *name, struct error *err)
{
	int fd;

	unlinkat(folder->fd, name, 0);
	fd = openat(folder->fd, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
	return fd < 0 ? folder_write_error(folder, name, errno, err) : fd;
}

int folder_write(const struct folder *folder, const char *name, struct span text, struct error *err)
{
	AUTO_CLOSE int fd = folder_create(folder, name, err);

	if (fd < 0)
		return -1;
	if (fd_write_all(fd, text) == 0 && fsync(fd) == 0)
		return 0;
	folder_write_error(folder, name, errno, err);
	unlinkat(folder->fd, name, 0);
	return -1;
}

static bool is_rank_file(const char *name)
{
	struct span rest = span_of(name);
	uint64_t rank;

	if (!span_starts(rest, "rank-"))
		return false;
	rest = span_after(rest, strlen("rank-"));
	return span_take_u64(&rest, &rank) && span_is(rest, ".txt");
}

void folder_remove_trace(const struct folder *folder)
{
	struct dirent **entries = NULL;
	int count = scandirat(folder->fd, ".", &entries, NULL, NULL);

	unlinkat(folder->fd, INDEX_NAME, 0);
	for (int i = 0; i < count; i++) {
		if (is_rank_file(entries[i]->d_name))
			unlinkat(folder->fd, entries[i]->d_name, 0);
		free(entries[i]);
	}
	free(entries);
}

int file_map(int fd, struct span *content)
{
	struct stat status;
	void *base;

	*content = (struct span){ "", 0 };
	if (fstat(fd, &status) < 0)
		return -1;
	if (!status.st_size)
		return 0;
	base = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (base == MAP_FAILED)
		return -1;
	*content = (struct span){ base, (size_t)status.st_size };
	return 0;
}

void file_unmap(struct span *content)
{
	if (content->length)
		munmap((void *)content->data, content->length);
	content->length = 0;
}
