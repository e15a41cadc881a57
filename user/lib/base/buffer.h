/*
 * A growing byte buffer. All zero is a valid empty one. Clearing keeps the memory, so a buffer
 * that is refilled for every record stops allocating. It is not NUL-terminated.
 */
#pragma once

#include <stddef.h>
#include <string.h>

#include "lib/base/span.h"

struct buffer {
	char *data;
	size_t length;
	size_t capacity;
};

#define AUTO_BUFFER __attribute__((cleanup(buffer_free)))

void buffer_grow(struct buffer *buf, size_t extra);
void buffer_free(struct buffer *buf);

/* Gives the place for `extra` more bytes. The caller adds what it wrote to `length`. */
static inline char *buffer_reserve(struct buffer *buf, size_t extra)
{
	if (__builtin_expect(buf->capacity - buf->length <= extra, 0))
		buffer_grow(buf, extra);
	return buf->data + buf->length;
}

static inline void buffer_clear(struct buffer *buf)
{
	buf->length = 0;
}

static inline struct span buffer_span(const struct buffer *buf)
{
	return (struct span){ buf->data ? buf->data : "", buf->length };
}

static inline void buffer_add_span(struct buffer *buf, struct span text)
{
	char *place = buffer_reserve(buf, text.length);

	/* An empty span may have no address, which memcpy does not take. */
	if (text.length)
		memcpy(place, text.data, text.length);
	buf->length += text.length;
}

static inline void buffer_add(struct buffer *buf, const char *text)
{
	buffer_add_span(buf, span_of(text));
}

static inline void buffer_add_char(struct buffer *buf, char c)
{
	*buffer_reserve(buf, 1) = c;
	buf->length++;
}

static inline void buffer_add_repeated(struct buffer *buf, char c, size_t count)
{
	memset(buffer_reserve(buf, count), c, count);
	buf->length += count;
}

/* With '?' for control characters, so that a name cannot forge a line or steer a terminal. */
void buffer_add_printable(struct buffer *buf, const char *text);

/* Too slow for the sampling path and for rows: see base/number.h. */
void buffer_printf(struct buffer *buf, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* The content as a C string, valid until the next change. */
const char *buffer_string(struct buffer *buf);
