#include "lib/base/safe_open.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "lib/base/file.h"

#define LINKS_MAX 40

struct walk {
	int folder_fd;
	struct buffer rest; /* of the path */
	unsigned links;
	int code; /* the errno of a failure */
	struct error *err;
};

bool is_sudo_caller(uid_t user)
{
	const char *caller = getenv("SUDO_UID");
	uint64_t caller_uid;

	return caller && span_to_u64(span_of(caller), &caller_uid) && user == caller_uid;
}

bool fd_is_file(int fd, const struct stat *file)
{
	struct stat status;

	return fstat(fd, &status) == 0 && status.st_dev == file->st_dev &&
	       status.st_ino == file->st_ino;
}

static bool is_trusted(uid_t owner)
{
	return geteuid() != 0 || owner == 0 || is_sudo_caller(owner);
}

static int system_error(struct walk *walk)
{
	const char *cure = "choose another path";

	if (errno == ENOENT)
		cure = "create its folder first";
	else if (errno == EACCES || errno == EPERM || errno == EROFS)
		cure = "choose a place that can be written";
	else if (errno == EISDIR)
		cure = "name a file";
	else if (errno == ENOSPC || errno == EDQUOT)
		cure = "free some space";
	walk->code = errno;
	return error_set(walk->err, cure, "%s", strerror(errno));
}

/* Takes the path's next name. A path that ends in a slash ends in ".". */
static int take_name(struct walk *walk, char *name, size_t size, bool *is_last)
{
	struct span rest = buffer_span(&walk->rest), taken;

	if (span_starts(rest, "/")) {
		fd_close(&walk->folder_fd);
		walk->folder_fd = open("/", O_PATH | O_CLOEXEC);
	}
	while (span_starts(rest, "/"))
		rest = span_after(rest, 1);
	*is_last = !memchr(rest.data, '/', rest.length);
	taken = span_take_until(&rest, '/');
	if (!span_copy(taken.length ? taken : span_of("."), name, size)) {
		errno = ENAMETOOLONG;
		return system_error(walk);
	}
	while (span_starts(rest, "/"))
		rest = span_after(rest, 1);
	memmove(walk->rest.data, rest.data, rest.length);
	walk->rest.length = rest.length;
	return 0;
}

/* Puts the link's target before the rest of the path. */
static int follow(struct walk *walk, int link_fd, bool is_last)
{
	struct buffer path = { 0 };
	char target[PATH_MAX];
	ssize_t length = readlinkat(link_fd, "", target, sizeof(target));

	if (++walk->links > LINKS_MAX)
		errno = ELOOP;
	if (length < 0 || walk->links > LINKS_MAX)
		return system_error(walk);
	buffer_add_span(&path, (struct span){ target, (size_t)length });
	if (!is_last)
		buffer_add_char(&path, '/');
	buffer_add_span(&path, buffer_span(&walk->rest));
	buffer_free(&walk->rest);
	walk->rest = path;
	return 0;
}

/* Links like /proc/self/fd/1 name no path, so only the kernel can follow them. */
static bool is_in_proc(int fd)
{
	struct statfs file_system;

	return fstatfs(fd, &file_system) == 0 && file_system.f_type == PROC_SUPER_MAGIC;
}

/* A hard link has no owner of its own: it is suspect if someone else could have made it. */
static int refuse_planted_hard_link(struct walk *walk, int *fd)
{
	struct stat file, folder;

	if (geteuid() != 0 || fstat(*fd, &file) < 0 || fstat(walk->folder_fd, &folder) < 0 ||
	    file.st_nlink < 2 || S_ISDIR(file.st_mode) ||
	    (is_trusted(folder.st_uid) && !(folder.st_mode & (S_IWGRP | S_IWOTH))))
		return *fd;
	fd_close(fd);
	return error_set(walk->err, "remove it, or use a folder that only root can write to",
			 "it is a hard link in a folder that other users can write to");
}

/* Opened anew, its file would get a second offset, and the two would overwrite each other. */
static int duplicate_own(const struct walk *walk, const char *name)
{
	struct stat target;
	uint64_t number;

	if (!span_to_u64(span_of(name), &number) || number > INT_MAX ||
	    fstatat(walk->folder_fd, name, &target, 0) < 0 || !fd_is_file((int)number, &target))
		return -1;
	return fcntl((int)number, F_DUPFD_CLOEXEC, 0);
}

static int walk_and_open(struct walk *walk, struct safe_request *request)
{
	for (;;) {
		AUTO_CLOSE int entry_fd = -1;
		char name[NAME_MAX + 1];
		int no_follow = O_NOFOLLOW, fd;
		struct stat entry;
		bool is_last;

		if (take_name(walk, name, sizeof(name), &is_last) < 0)
			return -1;
		if (request->make_folders && !is_last)
			mkdirat(walk->folder_fd, name, 0755);
		entry_fd = openat(walk->folder_fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
		if (entry_fd >= 0 && fstat(entry_fd, &entry) == 0 && S_ISLNK(entry.st_mode)) {
			if (!is_trusted(entry.st_uid))
				return error_set(walk->err, "remove the link, or name its target",
						 "'%s' is a symbolic link made by user %u", name,
						 entry.st_uid);
			if (!is_in_proc(entry_fd)) {
				if (follow(walk, entry_fd, is_last) < 0)
					return -1;
				continue;
			}
			fd = is_last ? duplicate_own(walk, name) : -1;
			request->is_inherited = fd >= 0;
			if (fd >= 0)
				return fd;
			no_follow = 0;
		}
		fd = openat(walk->folder_fd, name,
			    (is_last ? request->flags : O_PATH | O_DIRECTORY) | no_follow |
				    O_CLOEXEC,
			    request->mode);
		if (fd < 0)
			return system_error(walk);
		if (is_last)
			return refuse_planted_hard_link(walk, &fd);
		fd_close(&walk->folder_fd);
		walk->folder_fd = fd;
	}
}

int safe_open_as(const char *path, struct safe_request *request, struct error *err)
{
	struct walk walk = { .folder_fd = open(".", O_PATH | O_CLOEXEC),
			     .code = EPERM,
			     .err = err };
	int fd;

	buffer_add(&walk.rest, path);
	fd = walk_and_open(&walk, request);
	fd_close(&walk.folder_fd);
	buffer_free(&walk.rest);
	if (fd < 0) {
		error_prefix(err, "cannot write %s", path);
		errno = walk.code;
	}
	return fd;
}

int safe_open(const char *path, int flags, bool make_folders, struct error *err)
{
	struct safe_request request = { .flags = flags,
					.mode = 0644,
					.make_folders = make_folders };

	return safe_open_as(path, &request, err);
}
