#include "lib/base/alloc.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *checked(void *memory)
{
	if (!memory) {
		fputs("bpfsample: out of memory\n", stderr);
		exit(EXIT_FAILURE);
	}
	return memory;
}

void free_indirect(void *pointer_to_pointer)
{
	free(*(void **)pointer_to_pointer);
}

void *xcalloc(size_t count, size_t size)
{
	return checked(calloc(count ? count : 1, size ? size : 1));
}

void *xreallocarray(void *old, size_t count, size_t size)
{
	return checked(reallocarray(old, count ? count : 1, size ? size : 1));
}

char *xstrdup(const char *text)
{
	return checked(strdup(text));
}

char *xasprintf(const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	if (vasprintf(&text, format, args) < 0)
		text = NULL;
	va_end(args);
	return checked(text);
}

void *array_reserve(void *items, size_t *capacity, size_t needed, size_t item_size)
{
	size_t grown = *capacity * 2 > needed ? *capacity * 2 : needed;

	if (items && needed <= *capacity)
		return items;
	items = xreallocarray(items, grown, item_size);
	memset((char *)items + *capacity * item_size, 0, (grown - *capacity) * item_size);
	*capacity = grown;
	return items;
}
