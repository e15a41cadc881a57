#include "lib/base/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/base/utf8.h"

void buffer_grow(struct buffer *buf, size_t extra)
{
	size_t needed = buf->length + extra + 1;

	buf->capacity = buf->capacity * 2 > needed ? buf->capacity * 2 : needed;
	buf->data = xreallocarray(buf->data, buf->capacity, 1);
}

void buffer_free(struct buffer *buf)
{
	free(buf->data);
	*buf = (struct buffer){ 0 };
}

void buffer_add_printable(struct buffer *buf, const char *text)
{
	struct span whole = span_of(text);

	buf->length += utf8_copy_printable(whole, buffer_reserve(buf, whole.length));
}

void buffer_printf(struct buffer *buf, const char *format, ...)
{
	va_list args;
	int length;

	va_start(args, format);
	length = vsnprintf(NULL, 0, format, args);
	va_end(args);
	if (length < 0)
		return;
	va_start(args, format);
	vsnprintf(buffer_reserve(buf, (size_t)length), (size_t)length + 1, format, args);
	va_end(args);
	buf->length += (size_t)length;
}

const char *buffer_string(struct buffer *buf)
{
	*buffer_reserve(buf, 0) = '\0';
	return buf->data;
}
