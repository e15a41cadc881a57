#include "sampler/writer/tail.h"

#include <sys/param.h>
#include <unistd.h>
#include <zlib.h>

#include "lib/base/span.h"
#include "lib/log/format.h"

#define CHUNK_BYTES 16384
#define CLOSING_LINE_MAX_BYTES 48
#define MEMBER_START_BYTES 256
#define GZIP_MAGIC "\x1f\x8b\x08"
#define GZIP_WINDOW_BITS (MAX_WBITS + 16)

/* A power cut can leave zeros where the last bytes never reached the disk. */
static bool could_start_with(struct span bytes, const char *start)
{
	return memcmp(bytes.data, start, strnlen(bytes.data, MIN(bytes.length, strlen(start)))) ==
	       0;
}

static struct span read_at(int fd, off_t offset, char *bytes, size_t size)
{
	ssize_t got = pread(fd, bytes, size, offset);

	return (struct span){ bytes, got > 0 ? (size_t)got : 0 };
}

/*
 * Inflates the gzip member at `offset`, and returns where it ends, or -1 if it is not whole. With
 * `start`, it stops once that has been filled with the text's first bytes.
 */
static off_t inflate_member(int fd, off_t offset, char *start, size_t start_size)
{
	char in[CHUNK_BYTES], discarded[CHUNK_BYTES];
	z_stream stream = { .next_out = (Bytef *)start, .avail_out = (uInt)start_size };
	int status = inflateInit2(&stream, GZIP_WINDOW_BITS);

	while (status == Z_OK && (!start || stream.avail_out)) {
		if (!stream.avail_in) {
			stream.next_in = (Bytef *)in;
			stream.avail_in =
				(uInt)read_at(fd, offset + (off_t)stream.total_in, in, sizeof(in))
					.length;
		}
		if (!start) {
			stream.next_out = (Bytef *)discarded;
			stream.avail_out = sizeof(discarded);
		}
		status = inflate(&stream, Z_NO_FLUSH);
	}
	inflateEnd(&stream);
	return status == Z_STREAM_END ? offset + (off_t)stream.total_in : -1;
}

bool log_starts_as_ours(int fd, bool gzip)
{
	char bytes[sizeof(LOG_MAGIC)] = "", text[sizeof(LOG_MAGIC)] = "";
	struct span start = read_at(fd, 0, bytes, strlen(LOG_MAGIC));
	const char *magic = gzip ? GZIP_MAGIC : LOG_MAGIC;

	if (memcmp(bytes, magic, MIN(start.length, strlen(magic))) != 0)
		return false;
	if (!gzip)
		return true;
	inflate_member(fd, 0, text, strlen(LOG_MAGIC));
	if (strcmp(text, LOG_MAGIC) == 0)
		return true;
	/* Torn before it gives the word: then it is no longer than a member's first tables. */
	return lseek(fd, 0, SEEK_END) < MEMBER_START_BYTES && inflate_member(fd, 0, NULL, 0) < 0 &&
	       strncmp(text, LOG_MAGIC, strlen(text)) == 0;
}

/* If something finished starts in `bytes`, which stand at `offset`, gives its end; else -1. */
static off_t finished_end(int fd, off_t offset, struct span bytes, bool gzip)
{
	struct span rest, line;

	if (gzip)
		return span_starts(bytes, GZIP_MAGIC) ? inflate_member(fd, offset, NULL, 0) : -1;
	if (bytes.data[0] != '\n')
		return -1;
	rest = span_after(bytes, 1);
	line = span_take_until(&rest, '\n');
	if (line.length + 1 == bytes.length || !log_is_closing_line(line))
		return -1;
	return offset + (off_t)line.length + 2;
}

/* Searches backwards, so that the time does not grow with the log. */
static off_t last_finished_end(int fd, off_t size, bool gzip)
{
	char bytes[CHUNK_BYTES + CLOSING_LINE_MAX_BYTES];

	for (off_t chunk_end = size; chunk_end > 0; chunk_end -= CHUNK_BYTES) {
		off_t chunk_start = MAX(chunk_end - CHUNK_BYTES, 0);
		struct span chunk = read_at(fd, chunk_start, bytes, sizeof(bytes));

		if ((off_t)chunk.length < chunk_end - chunk_start)
			return -1;
		for (off_t at = chunk_end - chunk_start; at--;) {
			off_t end = finished_end(fd, chunk_start + at,
						 span_after(chunk, (size_t)at), gzip);

			if (end >= 0)
				return end;
		}
	}
	return 0;
}

off_t log_finished_size(int fd, off_t size, bool gzip)
{
	off_t end = last_finished_end(fd, size, gzip);
	char bytes[16];
	struct span rest;

	if (end < 0)
		return -1;
	rest = read_at(fd, end, bytes, sizeof(bytes));
	if (gzip)
		return could_start_with(rest, GZIP_MAGIC) ? end : size;
	return could_start_with(rest, LOG_RECORD_START) || could_start_with(rest, LOG_MAGIC) ? end :
											       size;
}
