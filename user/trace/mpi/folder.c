#include "trace/mpi/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <libgen.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/directory.h"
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

static int is_rank_file(const struct dirent *entry)
{
	return fnmatch("rank-+([0-9]).txt", entry->d_name, FNM_EXTMATCH) == 0;
}

static bool is_our_index(struct span text)
{
	struct span line;

	for (size_t rank = 0; span_take_line(&text, &line); rank++) {
		AUTO_FREE char *pattern = xasprintf("/*rank-%zu.txt", rank), *path = span_dup(line);

		if (fnmatch(pattern, path, 0) != 0)
			return false;
	}
	return true;
}

static bool is_our_profile(struct span text)
{
	return span_starts(span_take_until(&text, '\n'), "Library: ") &&
	       span_starts(span_take_until(&text, '\n'), "Ranks: ") &&
	       span_starts(text, "Compute: ");
}

static bool is_actions(struct span text)
{
	uint64_t rank;

	return span_take_u64(&text, &rank) &&
	       (span_starts(text, " init\n") || span_starts(text, " compute "));
}

enum owner { NO_FILE, OURS, FOREIGN };

/* An empty file counts as ours: a run that is killed leaves such, and it has nothing to lose. */
static enum owner owner_of(const struct folder *folder, const char *name,
			   bool (*is_ours)(struct span text))
{
	AUTO_CLOSE int fd =
		openat(folder->fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	struct stat status;
	struct span text;
	enum owner owner;

	if (fd < 0 || fstat(fd, &status) < 0)
		return errno == ENOENT || errno == ESTALE ? NO_FILE : FOREIGN;
	if (!S_ISREG(status.st_mode) || file_map(fd, &text) < 0)
		return FOREIGN;
	owner = !text.length || is_ours(text) ? OURS : FOREIGN;
	file_unmap(&text);
	return owner;
}

/*
 * Gives the name of a file that is not ours, or NULL. Actions could be another tool's, so they are
 * ours only beside our profile. That goes last, as the tracers of a job's parts do this at once.
 */
static char *sort_out_trace(const struct folder *folder, bool removes)
{
	enum owner profile = owner_of(folder, PROFILE_NAME, is_our_profile);
	enum owner index = owner_of(folder, INDEX_NAME, is_our_index);
	AUTO_DIRECTORY struct directory ranks = directory_list_at(is_rank_file, folder->fd, ".");
	char *foreign = NULL;

	if (profile == FOREIGN || index == FOREIGN)
		foreign = xstrdup(profile == FOREIGN ? PROFILE_NAME : INDEX_NAME);
	if (removes && index == OURS)
		unlinkat(folder->fd, INDEX_NAME, 0);
	for (int i = 0; i < ranks.count; i++) {
		const char *name = ranks.entries[i]->d_name;
		enum owner owner = owner_of(folder, name, is_actions);
		bool is_ours = owner == OURS && profile == OURS;

		if (is_ours && removes)
			unlinkat(folder->fd, name, 0);
		if (!is_ours && owner != NO_FILE && !foreign)
			foreign = xstrdup(name);
	}
	if (removes && profile == OURS)
		unlinkat(folder->fd, PROFILE_NAME, 0);
	return foreign;
}

static int check_trace(const struct folder *folder, struct error *err)
{
	AUTO_FREE char *foreign = sort_out_trace(folder, false);

	if (foreign)
		return error_set(err, "move it away, or choose another folder",
				 "%s/%s is not of a finished run of mpitrace, and would be lost",
				 folder->path, foreign);
	return 0;
}

void folder_remove_trace(const struct folder *folder)
{
	free(sort_out_trace(folder, true));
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
	else if (check_trace(folder, err) == 0)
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
	int fd = openat(folder->fd, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0644);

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
