/* Arrays that are kept in order. */
#pragma once

#include <string.h>

#include "lib/base/alloc.h"

/* Where `key` is, or belongs. The arguments are those of bsearch(3). */
static inline size_t sorted_position(const void *key, const void *items, size_t count,
				     size_t item_size,
				     int (*compare)(const void *key, const void *item))
{
	size_t low = 0, high = count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (compare(key, (const char *)items + middle * item_size) > 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Opens a gap at `at` for the caller to fill. Returns the array, which may have moved. */
static inline void *array_insert(void *items, size_t *count, size_t *capacity, size_t item_size,
				 size_t at)
{
	char *bytes = array_reserve(items, capacity, *count + 1, item_size);

	memmove(bytes + (at + 1) * item_size, bytes + at * item_size,
		((*count)++ - at) * item_size);
	return bytes;
}
