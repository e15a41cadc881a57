#include "lib/log/lines.h"

#include <endian.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/log/format.h"

#define READ_BYTES (64 << 10)
#define FIRST_READ_BYTES (8 << 10)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define MARK_BYTES 3
/* An endless source of zeros must come to an end too. */
#define SKIPPED_ZEROS_MAX (1ULL << 30)
#define TAR_MAGIC_OFFSET 257
#define AT_ONCE_MAX_BYTES (16 << 20)

void lines_free(struct lines *lines)
{
	buffer_free(&lines->text);
	gunzip_free(lines->gunzip);
	lines->gunzip = NULL;
}

static enum lines_result read_bytes(struct lines *lines, struct buffer *out, struct error *err)
{
	/* Most seeks are for one record, so reads start small after one. */
	bool is_near_seek = (lines->start_offset || lines->has_members) &&
			    lines->read_offset - lines->start_offset < READ_BYTES;
	size_t size = is_near_seek ? FIRST_READ_BYTES : READ_BYTES;
	ssize_t count = read(lines->fd, buffer_reserve(out, size), size);

	if (count < 0) {
		error_format(err, NULL, "cannot read it: %s", strerror(errno));
		return LINES_FAILED;
	}
	out->length += (size_t)count;
	lines->read_offset += (uint64_t)count;
	return count ? LINES_OK : LINES_END;
}

/* A power cut can leave more zeros than a line may hold. A long run of them is shortened. */
static enum lines_result read_plain(struct lines *lines, struct error *err)
{
	struct buffer *text = &lines->text;
	size_t length = text->length;
	bool is_in_zeros = length && !text->data[length - 1] && !memchr(text->data, '\n', length);

	for (;;) {
		enum lines_result status = read_bytes(lines, text, err);
		size_t count = text->length - length;

		if (status != LINES_OK || !is_in_zeros ||
		    lines->skipped_zeros > SKIPPED_ZEROS_MAX ||
		    memcmp(text->data + length - 1, text->data + length, count) != 0)
			return status;
		lines->skipped_zeros += count;
		text->length = length;
	}
}

/* An archive may hold logs too, but they are copies, and its own bytes would count as damage. */
static bool is_archive(struct span head)
{
	return span_starts(head, "PK\3\4") ||
	       (head.length > TAR_MAGIC_OFFSET &&
		span_starts(span_after(head, TAR_MAGIC_OFFSET), "ustar"));
}

/* True also for a compressed log whose start is damaged, unless a plain log begins before. */
static bool is_packed(struct span head)
{
	const char *member = gunzip_find_log_member(head);

	return span_starts(head, GZIP_MAGIC) ||
	       (member && !is_archive(head) &&
		!memmem(head.data, (size_t)(member - head.data), LOG_MAGIC, strlen(LOG_MAGIC)));
}

static enum lines_result unpack(struct lines *lines, struct error *err)
{
	AUTO_BUFFER struct buffer packed = { 0 };
	enum lines_result status = LINES_OK;

	/* A file with members is no pipe, so reading early cannot block. */
	for (bool tops_up = lines->has_members && gunzip_runs_low(lines->gunzip);;
	     tops_up = false) {
		bool at_end = status == LINES_END && !lines->growing;

		switch (tops_up ? GUNZIP_HUNGRY :
				  gunzip_unpack(lines->gunzip, at_end, &lines->text)) {
		case GUNZIP_TEXT:
			return LINES_OK;
		case GUNZIP_DAMAGE:
			lines->damage_ahead = true;
			return LINES_DAMAGE;
		case GUNZIP_BOMB:
			error_format(err, "if it is a real log, unpack it first",
				     "it unpacks to over %d times its size", GUNZIP_RATIO_MAX);
			return LINES_FAILED;
		case GUNZIP_HUNGRY:
			break;
		}
		if (status == LINES_END)
			return LINES_END;
		buffer_clear(&packed);
		status = read_bytes(lines, &packed, err);
		if (status == LINES_FAILED)
			return status;
		gunzip_feed(lines->gunzip, buffer_span(&packed));
	}
}

/* A gzip member ends with the length of its text. */
static void feed_only_member(struct lines *lines)
{
	AUTO_BUFFER struct buffer rest = { 0 };
	struct stat status;
	struct error err;
	uint32_t length;

	if (fstat(lines->fd, &status) < 0 ||
	    pread(lines->fd, &length, sizeof(length), status.st_size - 4) != sizeof(length) ||
	    le32toh(length) < status.st_size || le32toh(length) > AT_ONCE_MAX_BYTES)
		return;
	while (lines->read_offset < (uint64_t)status.st_size &&
	       read_bytes(lines, &rest, &err) == LINES_OK)
		;
	gunzip_feed(lines->gunzip, buffer_span(&rest));
	gunzip_expect(lines->gunzip, le32toh(length));
}

enum lines_result lines_read_ahead(struct lines *lines, struct error *err)
{
	bool at_start = lines->read_offset < MARK_BYTES;
	enum lines_result status;

	if (lines->damage_ahead)
		return LINES_DAMAGE;
	if (lines->taken) {
		lines->text.length -= lines->taken;
		memmove(lines->text.data, lines->text.data + lines->taken, lines->text.length);
		lines->taken = 0;
	}
	status = lines->gunzip ? unpack(lines, err) : read_plain(lines, err);
	if (!lines->gunzip && !lines->number && !lines->start_offset &&
	    is_packed(lines_ahead(lines))) {
		lines->gunzip = gunzip_new(0);
		gunzip_feed(lines->gunzip, lines_ahead(lines));
		buffer_clear(&lines->text);
		if (lines->wants_all)
			feed_only_member(lines);
		status = unpack(lines, err);
	}
	if (at_start && span_starts(lines_ahead(lines), BYTE_ORDER_MARK))
		lines->taken = MARK_BYTES;
	return status;
}

static enum lines_result give_line(struct lines *lines, struct span *line, bool terminated)
{
	lines->taken += line->length + terminated;
	lines->unterminated = !terminated;
	lines->number++;
	while (line->length && line->data[line->length - 1] == '\r')
		line->length--;
	return LINES_OK;
}

enum lines_result lines_next(struct lines *lines, struct span *line, struct error *err)
{
	for (size_t searched = 0;;) {
		enum lines_result status;
		const char *end;

		*line = lines_ahead(lines);
		end = memchr(line->data + searched, '\n', line->length - searched);
		if (end) {
			line->length = (size_t)(end - line->data);
			return give_line(lines, line, true);
		}
		if (line->length > LINE_MAX_BYTES) {
			error_format(err, NULL, "line %llu is longer than %d MiB",
				     (unsigned long long)lines_number_in_file(lines,
									      lines->number + 1),
				     LINE_MAX_BYTES >> 20);
			return LINES_FAILED;
		}
		searched = lines->read_offset < MARK_BYTES ? 0 : line->length;
		status = lines_read_ahead(lines, err);
		*line = lines_ahead(lines);
		if (status == LINES_DAMAGE) {
			lines->taken = lines->text.length;
			lines->damage_ahead = false;
		}
		if (status == LINES_END && line->length && !lines->growing)
			return give_line(lines, line, false);
		/* A thousand files may be waiting to grow. */
		if (status == LINES_END && !line->length)
			buffer_free(&lines->text);
		if (status != LINES_OK)
			return status;
	}
}

/* BPFSAMPLE, BEGIN, END, HOST and RECORD go by their first letter. Other such lines do no harm. */
static bool is_frame_line(struct span line)
{
	switch (line.data[0]) {
	case 'B':
	case 'E':
	case 'H':
	case 'R':
		return true;
	default:
		return line.data[0] == 'P' && span_starts(line, "PERFQUERY ");
	}
}

struct span lines_take_data(struct lines *lines)
{
	struct span ahead = lines_ahead(lines);
	const char *at = ahead.data, *held = at, *limit = at + ahead.length, *end;
	uint64_t count = 0;

	for (; (end = memchr(at, '\n', (size_t)(limit - at))); at = end + 1, count++) {
		if (end > at &&
		    (end[-1] == '\r' || is_frame_line((struct span){ at, (size_t)(end - at) })))
			break;
		held = at;
	}
	ahead.length = (size_t)(held - ahead.data);
	lines->taken += ahead.length;
	lines->number += count ? count - 1 : 0;
	return ahead;
}

static void restart_at(struct lines *lines, uint64_t offset)
{
	if (lines->has_members) {
		gunzip_free(lines->gunzip);
		lines->gunzip = gunzip_new(offset);
		lines->damage_ahead = false;
	}
	lseek(lines->fd, (off_t)offset, SEEK_SET);
	buffer_clear(&lines->text);
	lines->taken = 0;
	lines->number = 0;
	lines->start_offset = lines->read_offset = offset;
}

static void skip_to(struct lines *lines, uint64_t position)
{
	enum lines_result status = LINES_OK;
	struct error err;
	struct span line;

	while (lines_position(lines) < position && (status == LINES_OK || status == LINES_DAMAGE))
		status = lines_next(lines, &line, &err);
}

void lines_seek(struct lines *lines, uint64_t position)
{
	if (!lines->gunzip || lines->has_members)
		restart_at(lines, position >> lines_shift(lines));
	skip_to(lines, position);
}

uint64_t lines_number_in_file(const struct lines *lines, uint64_t number)
{
	struct lines all = { .fd = lines->fd, .has_members = lines->has_members };

	if (!lines->start_offset)
		return number;
	restart_at(&all, 0);
	skip_to(&all, lines->start_offset << lines_shift(lines));
	lseek(lines->fd, (off_t)lines->read_offset, SEEK_SET);
	lines_free(&all);
	return all.number + number;
}
