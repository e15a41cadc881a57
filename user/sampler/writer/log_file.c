#include "sampler/writer/log_file.h"

#include <errno.h>
#include <libdeflate.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/log/output_file.h"
#include "sampler/writer/log_name.h"
#include "sampler/writer/mend.h"
#include "sampler/writer/relay.h"

#define FASTEST_COMPRESSION 1

static bool is_gzip_name(const char *path)
{
	const char *suffix = strrchr(path, '.');

	return suffix && strcasecmp(suffix, ".gz") == 0;
}

static enum mend_result prepare_for_appending(struct log_file *file, const char *path,
					      const char *pattern, struct error *err)
{
	bool has_log_name = file->gzip || strchr(pattern, '%') || strstr(basename(path), ".log");
	enum mend_result result;
	struct stat status;
	char last = '\n';

	/* Some cluster file systems have no locks; only one that is held stops us. */
	if (flock(file->fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
		return error_set(
			err, "stop that one, or choose another file (%h gives each host its own)",
			"%s is in use by another sampler", path);
	result = log_mend(file->fd, path, file->gzip, has_log_name, err);
	if (result != MEND_READY)
		return result;
	fstat(file->fd, &status);
	file->needs_line_end = !file->gzip && status.st_size &&
			       pread(file->fd, &last, 1, status.st_size - 1) == 1 && last != '\n';
	file->continues &= status.st_dev == file->device && status.st_ino == file->inode &&
			   status.st_size == file->size;
	file->device = status.st_dev;
	file->inode = status.st_ino;
	file->size = status.st_size;
	return MEND_READY;
}

/* Also a file that was there before, or that the shell has opened for us. */
static int make_private(const struct output_file *opened, struct error *err)
{
	struct stat status;

	if (fstat(opened->fd, &status) < 0 || !S_ISREG(status.st_mode) ||
	    !(status.st_mode & S_IROTH) || fchmod(opened->fd, status.st_mode & S_IRWXU) == 0)
		return 0;
	return error_set(err, "run chmod o-r on it, or choose another file",
			 "/proc hides processes, but all can read %s, which would name them: %s",
			 opened->name, strerror(errno));
}

static int open_output(const struct log_file *file, struct output_file *opened, const char *path,
		       enum output_use use, struct error *err)
{
	mode_t mask;
	int result;

	if (!file->is_private)
		return output_file_open(opened, path, use, err);
	/* From its first moment, as a descriptor outlasts a change of mode. */
	mask = umask(0066);
	result = output_file_open(opened, path, use, err);
	umask(mask);
	if (result < 0 || make_private(opened, err) == 0)
		return result;
	fd_close(&opened->fd);
	return -1;
}

int log_file_open(struct log_file *file, const char *path, const char *pattern, struct error *err)
{
	enum output_use use = pattern && log_name_has_changing_folder(pattern) ?
				      OUTPUT_LOG_IN_NEW_FOLDERS :
				      OUTPUT_LOG;
	enum mend_result result;

	file->gzip = pattern && is_gzip_name(path);
	if (file->gzip && !file->compressor)
		file->compressor = libdeflate_alloc_compressor(FASTEST_COMPRESSION);
	if (file->gzip && !file->compressor)
		return error_set(err, NULL, "no memory to compress %s", path);
	do {
		struct output_file opened;

		if (open_output(file, &opened, path, use, err) < 0)
			return -1;
		file->fd = opened.fd;
		file->is_regular = pattern && !opened.is_stream;
		file->continues &= file->is_regular;
		result = file->is_regular ? prepare_for_appending(file, path, pattern, err) :
					    MEND_READY;
		if (result != MEND_READY)
			log_file_close(file);
	} while (result == MEND_MOVED_ASIDE);
	return result == MEND_READY ? 0 : -1;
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

/* Cuts only bytes that are the start of `text`: someone else may have appended meanwhile. */
static bool take_back_short_write(struct log_file *file, struct span text)
{
	off_t count = lseek(file->fd, 0, SEEK_END) - file->size;
	AUTO_FREE char *found = NULL;

	if (count <= 0 || count > (off_t)text.length)
		return count == 0;
	found = xcalloc((size_t)count, 1);
	return pread(file->fd, found, (size_t)count, file->size) == count &&
	       memcmp(found, text.data, (size_t)count) == 0 && ftruncate(file->fd, file->size) == 0;
}

int log_file_append(struct log_file *file, struct span text)
{
	int result, code;

	if (file->gzip)
		text = compress_member(file, text);
	relay_lock();
	result = fd_write_all(file->fd, text);
	relay_unlock();
	if (result == 0) {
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
	/* If this fails too, opening the file again mends it. */
	if (file->is_regular)
		file->continues &= take_back_short_write(file, text);
	errno = code;
	return -1;
}
