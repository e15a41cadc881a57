#include "lib/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#include "lib/base/format.h"

#define PAGE_BYTES 4096
#define LIST_ENTRY_MAX_BYTES 512

void fd_close(int *fd)
{
	int saved = errno;

	if (*fd >= 0)
		close(*fd);
	*fd = -1;
	errno = saved;
}

int file_read(const char *path, size_t limit_bytes, struct buffer *out)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);

	buffer_clear(out);
	if (fd < 0)
		return -1;
	while (out->length <= limit_bytes) {
		ssize_t got = read(fd, buffer_reserve(out, PAGE_BYTES), PAGE_BYTES);

		if (got <= 0)
			return (int)got;
		out->length += (size_t)got;
	}
	errno = EFBIG;
	return -1;
}

int file_readf(struct buffer *out, size_t limit_bytes, const char *path_format, ...)
{
	char path[PATH_MAX];

	FORMAT_INTO(path, path_format);
	return file_read(path, limit_bytes, out);
}

bool file_exists(const char *path_format, ...)
{
	char path[PATH_MAX];

	FORMAT_INTO(path, path_format);
	return access(path, F_OK) == 0;
}

int file_read_line(char *out, size_t size, const char *path_format, ...)
{
	AUTO_BUFFER struct buffer content = { 0 };
	char path[PATH_MAX];
	struct span rest;

	FORMAT_INTO(path, path_format);
	out[0] = '\0';
	if (file_read(path, 1 << 20, &content) < 0)
		return -1;
	rest = buffer_span(&content);
	span_copy(span_trim(span_take_until(&rest, '\n')), out, size);
	return 0;
}

int file_read_u64(uint64_t *number, const char *path_format, ...)
{
	char path[PATH_MAX], line[32];
	uint64_t parsed;

	FORMAT_INTO(path, path_format);
	if (file_read_line(line, sizeof(line), "%s", path) < 0)
		return -1;
	if (!span_to_number(span_of(line), &parsed)) {
		errno = EINVAL;
		return -1;
	}
	*number = parsed;
	return 0;
}

/* Goes on while a read fills the buffer or brings `full_read_bytes`. */
static int reread(int fd, struct buffer *out, size_t full_read_bytes, size_t limit_bytes)
{
	size_t room;
	ssize_t got;

	buffer_clear(out);
	do {
		char *place = buffer_reserve(out, PAGE_BYTES);

		room = MIN(out->capacity, limit_bytes) - out->length;
		got = pread(fd, place, room, (off_t)out->length);
		if (got < 0) {
			buffer_clear(out);
			return -1;
		}
		out->length += (size_t)got;
	} while (out->length < limit_bytes &&
		 ((size_t)got == room || (size_t)got >= full_read_bytes));
	return 0;
}

int file_reread_whole(int fd, struct buffer *out)
{
	return reread(fd, out, SIZE_MAX, SIZE_MAX);
}

int file_reread_list(int fd, size_t limit_bytes, struct buffer *out)
{
	/* A read gives a page of whole entries. If it left room for another, the list has ended. */
	return reread(fd, out, PAGE_BYTES - LIST_ENTRY_MAX_BYTES, limit_bytes);
}

int fd_write_all(int fd, struct span bytes)
{
	while (bytes.length) {
		ssize_t written = write(fd, bytes.data, bytes.length);

		/* A program that shares our stdout may have made it non-blocking. */
		if (written < 0 && errno == EAGAIN)
			poll(&(struct pollfd){ fd, POLLOUT, 0 }, 1, -1);
		else if (written < 0 && errno != EINTR)
			return -1;
		if (written > 0)
			bytes = span_after(bytes, (size_t)written);
	}
	return 0;
}

uint64_t fd_raise_limit(void)
{
	uint64_t ceiling = RLIM_INFINITY;
	struct rlimit limit;

	/* An inherited hard limit can be above this one, and then cannot even be kept. */
	file_read_u64(&ceiling, "/proc/sys/fs/nr_open");
	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = limit.rlim_max = MIN(limit.rlim_max, ceiling);
	setrlimit(RLIMIT_NOFILE, &limit);
	getrlimit(RLIMIT_NOFILE, &limit);
	return limit.rlim_cur;
}

void fd_fill_standard(void)
{
	int fd;

	do
		fd = open("/dev/null", O_RDWR);
	while (fd >= 0 && fd <= STDERR_FILENO);
	fd_close(&fd);
}
