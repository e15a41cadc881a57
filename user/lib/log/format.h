/* What the log's writer and reader agree on. docs/log-format.md describes the whole. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "lib/base/buffer.h"
#include "lib/model/run.h"

#define LOG_MAGIC "BPFSAMPLE "
#define LOG_VERSION 1
#define LOG_HEADER_END "BEGIN "
#define LOG_RECORD_START "TIMESTAMP "
#define LOG_RECORD_END "END "
#define LOG_CRC_DIGITS 8

#define LOG_HEADER_ITEMS_MAX 1024 /* of schemas, and of facts */
#define LOG_TEXT_MAX_BYTES 4095 /* of a field's further words, and a metric's name */

/* Stands for no name, no CPU or no number. */
#define LOG_NONE "-"

/* A header line that holds one member of struct run. */
struct header_line {
	const char *keyword;
	size_t offset;
	size_t text_size; /* 0 for a uint64_t */
};

/* Ends with a zero row. */
extern const struct header_line header_lines[];

/* By enum field_kind and enum field_across; each ends with NULL. */
extern const char *const field_kind_names[];
extern const char *const field_across_names[];

bool log_scope_is_valid(const char *scope);

/* Adds a blank and `text` as one word: %XX for what would break it, "-" for NULL or "". */
void log_add_word(struct buffer *out, const char *text);

/* Likewise for the rest of a line, where blanks may stay. */
void log_add_text(struct buffer *out, const char *text);

/* Undoes either. False if the result does not fit or would hold a NUL. */
bool log_unescape(struct span written, char *out, size_t size);

/* Of a header or a record, up to its closing line. */
uint32_t log_crc(struct span text);

/* True for a whole "END n crc" or "BEGIN crc" line, given without its line end. */
bool log_is_closing_line(struct span line);
