/* Writing JSON. The writer places the commas, so callers only name what they add. */
#pragma once

#include "lib/base/buffer.h"

/* Set `out`, and `indent` for a line an item; all else starts as zero. */
struct json {
	struct buffer *out; /* may be emptied between calls */
	unsigned indent, depth;
	bool has_item; /* in the innermost object or array */
};

/* In all of these, `key` is NULL for an item of an array and for the outermost value. */

/* `bracket` is { or [, and } or ]. */
void json_open(struct json *json, const char *key, char bracket);
void json_close(struct json *json, char bracket);

/* Starts a value, and returns the buffer to which the caller adds its text. */
struct buffer *json_value(struct json *json, const char *key);

/* A NULL text and a number that is not finite become null. */
void json_text(struct json *json, const char *key, const char *text);
void json_double(struct json *json, const char *key, double number);
void json_u64(struct json *json, const char *key, uint64_t number);
void json_bool(struct json *json, const char *key, bool is_true);

/*
 * Adds `text` in quotes, as valid JSON whatever its bytes: one that is not UTF-8 becomes U+FFFD.
 * '<' is escaped, so that the result is also safe inside an HTML script element.
 */
void json_add_string(struct buffer *out, struct span text);
