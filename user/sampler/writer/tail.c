#include "sampler/writer/tail.h"

#include <sys/param.h>
#include <unistd.h>
#include <zlib.h>

#include "lib/base/buffer.h"
#include "lib/log/format.h"
#include "lib/log/gunzip.h"

#define CHUNK_BYTES 16384
#define CLOSING_LINE_MAX_BYTES 48
#define MEMBER_START_BYTES 256
/* No header or record is longer. */
#define TORN_MAX_BYTES (16 << 20)
#define GZIP_WINDOW_BITS (MAX_WBITS + 16)

static bool could_start_with(struct span bytes, const char *start)
{
	return memcmp(bytes.data, start, MIN(bytes.length, strlen(start))) == 0;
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

/* A power cut can leave zeros where the last bytes never reached the disk. */
static off_t end_before_zeros(int fd, off_t start, off_t end)
{
	char bytes[CHUNK_BYTES];

	while (end > start) {
		size_t count = (size_t)MIN(end - start, CHUNK_BYTES);

		if (read_at(fd, end - (off_t)count, bytes, count).length != count)
			return -1;
		for (; count; count--, end--)
			if (bytes[count - 1])
				return end;
	}
	return end;
}

/* Readers take a record once its CRC is there, even with no line end or with text after it. */
static bool ends_record(struct span line)
{
	uint64_t sequence;

	return span_is(span_take_word(&line), "END") && span_take_u64(&line, &sequence) &&
	       span_trim(line).length >= LOG_CRC_DIGITS;
}

static bool is_torn_text(struct span text)
{
	size_t records = 0;
	struct span line;

	if (!could_start_with(text, LOG_RECORD_START) && !could_start_with(text, LOG_MAGIC))
		return false;
	while (span_take_line(&text, &line)) {
		records += span_starts(line, LOG_RECORD_START);
		if (records > 1 || ends_record(line))
			return false;
	}
	return true;
}

/* True if it unpacks without a fault until its bytes run out, and gives no whole record. */
static bool is_torn_member(struct span packed)
{
	z_stream stream = { .next_in = (Bytef *)packed.data, .avail_in = (uInt)packed.length };
	int status = inflateInit2(&stream, GZIP_WINDOW_BITS);
	AUTO_BUFFER struct buffer text = { 0 };

	while (status == Z_OK && text.length <= TORN_MAX_BYTES) {
		stream.next_out = (Bytef *)buffer_reserve(&text, CHUNK_BYTES);
		stream.avail_out = CHUNK_BYTES;
		status = inflate(&stream, Z_SYNC_FLUSH);
		text.length = stream.total_out;
	}
	inflateEnd(&stream);
	return status == Z_BUF_ERROR && is_torn_text(buffer_span(&text));
}

int log_find_tail(int fd, off_t size, bool gzip, struct log_tail *tail)
{
	off_t start = last_finished_end(fd, size, gzip);
	off_t end = start < 0 ? -1 : end_before_zeros(fd, start, size);
	AUTO_BUFFER struct buffer bytes = { 0 };
	size_t length;
	struct span rest;

	if (end < 0)
		return -1;
	*tail = (struct log_tail){ start < size ? TAIL_TORN : TAIL_KEPT, start, end };
	if (end == start)
		return 0;
	length = (size_t)MIN(end - start, TORN_MAX_BYTES);
	rest = read_at(fd, start, buffer_reserve(&bytes, length), length);
	if (rest.length != length)
		return -1;
	if (end - start > TORN_MAX_BYTES || !(gzip ? is_torn_member(rest) : is_torn_text(rest)))
		tail->kind = gzip && (!rest.data[0] || could_start_with(rest, GZIP_MAGIC)) ?
				     TAIL_DAMAGED :
				     TAIL_KEPT;
	return 0;
}
