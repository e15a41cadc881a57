/* The lines of a plain or gzip file or pipe, in bounded memory. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/error.h"
#include "lib/log/gunzip.h"

#define LINE_MAX_BYTES (4 << 20)

enum lines_result {
	LINES_OK,
	LINES_END, /* of the file; or, if it is `growing`, of what it holds for now */
	LINES_DAMAGE, /* a damaged gzip member was skipped */
	LINES_FAILED,
};

/* Set `fd`, which stays the caller's, and the next three; all else starts as zero. */
struct lines {
	int fd;
	bool growing; /* more may be appended, so a last line without its end is held back */
	bool has_members; /* it is packed in small gzip members, between which it can seek */
	bool wants_all; /* so a small file in one gzip member is unpacked at once, which is faster
			 */
	bool unterminated; /* the last line given had no line end */
	uint64_t number; /* of the last line given, counted from `start_offset` */
	uint64_t start_offset; /* 0 unless after lines_seek */
	uint64_t read_offset; /* in the file */
	uint64_t skipped_zeros;
	struct buffer text;
	size_t taken; /* of `text` */
	bool damage_ahead; /* at the end of `text` */
	struct gunzip *gunzip;
};

void lines_free(struct lines *lines);

/* Gives a line without its LF or CRLF, valid until the next call. */
enum lines_result lines_next(struct lines *lines, struct span *line, struct error *err);

/* The text that was read and not yet given as lines. */
static inline struct span lines_ahead(const struct lines *lines)
{
	return span_after(buffer_span(&lines->text), lines->taken);
}

/*
 * Within a log's record, takes many lines of data at once, with their ends. It stops one line
 * before any that frames a record or header, which may be that part's first. It never reads.
 */
struct span lines_take_data(struct lines *lines);

/* Makes lines_ahead longer. */
enum lines_result lines_read_ahead(struct lines *lines, struct error *err);

/*
 * Where the next line starts: in a plain file its byte, with `has_members` as in gunzip.h, and in
 * any other packed file, which cannot seek, the number of lines before it.
 */
static inline uint64_t lines_position(const struct lines *lines)
{
	if (!lines->gunzip)
		return lines->read_offset - lines_ahead(lines).length;
	return lines->has_members ? gunzip_position(lines->gunzip, lines_ahead(lines).length) :
				    lines->number;
}

/* The position of a byte of a file that can seek is its offset, shifted by this. */
static inline unsigned lines_shift(const struct lines *lines)
{
	return lines->has_members ? GUNZIP_MEMBER_SHIFT : 0;
}

/* Goes on from this position. A packed file without `has_members` can only go forward. */
void lines_seek(struct lines *lines, uint64_t position);

/* The number in the whole file of the line that had this `number`. After a seek it is slow. */
uint64_t lines_number_in_file(const struct lines *lines, uint64_t number);
