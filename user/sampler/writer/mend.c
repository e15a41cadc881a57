#include "sampler/writer/mend.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/base/safe_open.h"
#include "lib/log/output_file.h"
#include "sampler/writer/tail.h"

/* Where an open file really is, which is not at its path if that is a link. */
struct place {
	int folder_fd;
	char *folder;
	const char *name; /* shares the memory of `folder` */
};

static void place_close(struct place *place)
{
	fd_close(&place->folder_fd);
	free(place->folder);
}

#define AUTO_PLACE __attribute__((cleanup(place_close)))

static struct place place_of(int fd)
{
	AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", fd);
	struct place place = { .folder_fd = -1, .folder = realpath(link, NULL), .name = "" };
	char *slash = place.folder ? strrchr(place.folder, '/') : NULL;
	struct error ignored;
	struct stat status;

	if (!slash)
		return place;
	*slash = '\0';
	place.name = slash + 1;
	place.folder_fd = safe_open(slash == place.folder ? "/" : place.folder,
				    O_PATH | O_DIRECTORY, false, &ignored);
	/* Whoever owns a folder on the way may have swapped it meanwhile. */
	if (fstatat(place.folder_fd, place.name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
	    !fd_is_file(fd, &status))
		fd_close(&place.folder_fd);
	return place;
}

/* The first of the names PREFIX NAME SUFFIX 1, 2, ... that no file has. */
static char *unused_name(const struct place *place, const char *prefix, const char *suffix)
{
	for (unsigned number = 1;; number++) {
		char *name = xasprintf("%s%s%s%u", prefix, place->name, suffix, number);
		struct stat status;

		if (fstatat(place->folder_fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
			return name;
		free(name);
	}
}

static enum mend_result move_aside(int fd, const char *path, const char *damage, struct error *err)
{
	AUTO_PLACE struct place place = place_of(fd);
	AUTO_FREE char *name = unused_name(&place, "", ".damaged-");

	if (renameat(place.folder_fd, place.name, place.folder_fd, name) < 0)
		return error_set(err, "choose another file, or move this one away",
				 "%s %s, and cannot be renamed: %s", path, damage, strerror(errno));
	notice("%s %s; it is now %s, whose intact records 'bpfsample report' reads", path, damage,
	       name);
	return MEND_MOVED_ASIDE;
}

static int copy_tail(int fd, struct log_tail tail, const struct place *place, const char *name)
{
	size_t length = (size_t)(tail.end - tail.start);
	AUTO_FREE char *bytes = xcalloc(length, 1);
	AUTO_CLOSE int copy_fd = -1;

	if (pread(fd, bytes, length, tail.start) != (ssize_t)length)
		return -1;
	copy_fd = openat(place->folder_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (copy_fd < 0)
		return -1;
	if (fd_write_all(copy_fd, (struct span){ bytes, length }) == 0 && fsync(copy_fd) == 0)
		return 0;
	unlinkat(place->folder_fd, name, 0);
	return -1;
}

/*
 * Text that someone added to a torn record cannot be told from it, so the bytes are saved. The
 * copy is hidden, because readers would take half a record for another tool's file.
 */
static enum mend_result cut_tail(int fd, const char *path, bool gzip, struct log_tail tail,
				 struct error *err)
{
	AUTO_PLACE struct place place = place_of(fd);
	AUTO_FREE char *name = unused_name(&place, ".", ".torn-");
	bool has_data = tail.end > tail.start;

	if (has_data && copy_tail(fd, tail, &place, name) < 0)
		return gzip ? move_aside(fd, path, "ends in an unfinished record", err) :
			      MEND_READY;
	if (ftruncate(fd, tail.start) < 0)
		return error_set(err, "choose another file", "cannot mend the end of %s: %s", path,
				 strerror(errno));
	if (has_data)
		notice("%s ended in an unfinished record; its %lld bytes were moved to %s", path,
		       (long long)(tail.end - tail.start), name);
	else
		notice("%s ended in zeros, as after a power cut; they were removed", path);
	return MEND_READY;
}

enum mend_result log_mend(int fd, const char *path, bool gzip, bool has_log_name, struct error *err)
{
	struct log_tail tail;
	struct stat status;
	char first;

	/* Under another name, a file that starts with zeros may be a disk image. */
	if (pread(fd, &first, 1, 0) == 1 && !first && (has_log_name || file_holds_log(fd)))
		return move_aside(fd, path, "starts with zeros, as after a power cut", err);
	if (!log_starts_as_ours(fd, gzip))
		return error_set(err, "choose another file, or move this one away",
				 "%s exists and is not a %sbpfsample log", path,
				 gzip ? "gzip-compressed " : "plain ");
	if (fstat(fd, &status) < 0 || log_find_tail(fd, status.st_size, gzip, &tail) < 0)
		return error_set(err, "choose another file", "cannot read the end of %s: %s", path,
				 strerror(errno));
	if (tail.kind == TAIL_DAMAGED)
		return move_aside(fd, path, "has a damaged end", err);
	return tail.kind == TAIL_TORN ? cut_tail(fd, path, gzip, tail, err) : MEND_READY;
}
