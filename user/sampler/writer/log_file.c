#include "sampler/writer/log_file.h"

#include <errno.h>
#include <fcntl.h>
#include <libdeflate.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/safe_open.h"
#include "sampler/writer/tail.h"

#define FASTEST_COMPRESSION 1

static bool is_gzip_name(const char *path)
{
	const char *suffix = strrchr(path, '.');

	return suffix && strcasecmp(suffix, ".gz") == 0;
}

static int prepare_for_appending(struct log_file *file, const char *path, struct error *err)
{
	struct stat status;
	bool is_same_file;
	char last = '\n';
	off_t kept;

	/* Some cluster file systems have no locks; only one that is held stops us. */
	if (flock(file->fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
		return error_set(
			err, "stop that one, or choose another file (%h gives each host its own)",
			"%s is in use by another sampler", path);
	fstat(file->fd, &status);
	is_same_file = status.st_dev == file->device && status.st_ino == file->inode;
	if (!log_starts_as_ours(file->fd, file->gzip))
		return error_set(err, "choose another file, or move this one away",
				 "%s exists and is not a %sbpfsample log", path,
				 file->gzip ? "gzip-compressed " : "plain ");
	kept = log_finished_size(file->fd, status.st_size, file->gzip);
	if (kept < 0 || (kept < status.st_size && ftruncate(file->fd, kept) < 0))
		return error_set(err, "choose another file", "cannot mend the end of %s: %s", path,
				 strerror(errno));
	if (kept < status.st_size)
		notice("%s ended in an unfinished record; its %lld bytes were cut", path,
		       (long long)(status.st_size - kept));
	file->needs_line_end = !file->gzip && kept && pread(file->fd, &last, 1, kept - 1) == 1 &&
			       last != '\n';
	file->continues &= is_same_file && kept == file->size;
	file->device = status.st_dev;
	file->inode = status.st_ino;
	file->size = kept;
	return 0;
}

int log_file_open(struct log_file *file, const char *path, bool make_folders, struct error *err)
{
	struct stat status;
	mode_t mode = stat(path, &status) == 0 ? status.st_mode : 0;
	/* As its own reader, we would never learn that a pipe's real one has gone. */
	int access = S_ISFIFO(mode) ? O_WRONLY : O_RDWR;

	if (S_ISBLK(mode))
		return error_set(err, "name a file", "%s is a disk, which a log would overwrite",
				 path);
	file->gzip = is_gzip_name(path);
	if (file->gzip && !file->compressor)
		file->compressor = libdeflate_alloc_compressor(FASTEST_COMPRESSION);
	if (file->gzip && !file->compressor)
		return error_set(err, NULL, "no memory to compress %s", path);
	file->fd = safe_open(path, access | O_APPEND | O_CREAT | O_NOCTTY, make_folders, err);
	if (file->fd < 0)
		return -1;
	file->is_regular = fstat(file->fd, &status) == 0 && S_ISREG(status.st_mode);
	file->continues &= file->is_regular;
	if (file->is_regular && prepare_for_appending(file, path, err) < 0) {
		log_file_close(file);
		return -1;
	}
	return 0;
}

void log_file_use_stdout(struct log_file *file)
{
	file->fd = dup(STDOUT_FILENO);
}

void log_file_close(struct log_file *file)
{
	fd_close(&file->fd);
}

void log_file_free(struct log_file *file)
{
	log_file_close(file);
	libdeflate_free_compressor(file->compressor);
	buffer_free(&file->compressed);
}

bool log_file_is_intact(const struct log_file *file, const char *path)
{
	struct stat status;

	return !file->is_regular || (stat(path, &status) == 0 && status.st_dev == file->device &&
				     status.st_ino == file->inode && status.st_size == file->size);
}

static struct span compress_member(struct log_file *file, struct span text)
{
	size_t room = libdeflate_gzip_compress_bound(file->compressor, text.length);
	char *place = buffer_reserve(&file->compressed, room);

	return (struct span){ place, libdeflate_gzip_compress(file->compressor, text.data,
							      text.length, place, room) };
}

/* Truncated since we looked, as by logrotate, the file may now lack the header for our write. */
static bool take_back_misplaced_write(struct log_file *file, off_t length)
{
	off_t end = file->is_regular ? lseek(file->fd, 0, SEEK_CUR) : -1;

	return end >= length && end < file->size + length && lseek(file->fd, 0, SEEK_END) == end &&
	       ftruncate(file->fd, end - length) == 0;
}

int log_file_append(struct log_file *file, struct span text)
{
	int code;

	if (file->gzip)
		text = compress_member(file, text);
	if (fd_write_all(file->fd, text) == 0) {
		if (take_back_misplaced_write(file, (off_t)text.length)) {
			errno = ESTALE;
			return -1;
		}
		file->size += (off_t)text.length;
		file->continues = true;
		file->needs_line_end = false;
		return 0;
	}
	code = errno;
	/* A stream keeps the torn record, after which a reader needs opening values again. */
	if (!file->is_regular) {
		file->continues = false;
		file->needs_line_end = !file->gzip;
	}
	/* If this fails too, opening the file again does it. */
	if (file->is_regular && lseek(file->fd, 0, SEEK_END) > file->size)
		file->continues &= ftruncate(file->fd, file->size) == 0;
	errno = code;
	return -1;
}
