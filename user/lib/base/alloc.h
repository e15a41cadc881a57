/* Allocation that cannot fail: without memory the program says so and exits. */
#pragma once

#include <stddef.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

/* Frees the variable when it leaves scope. */
#define AUTO_FREE __attribute__((cleanup(free_indirect)))

void free_indirect(void *pointer_to_pointer);

void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *xreallocarray(void *old, size_t count, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text) __attribute__((returns_nonnull));
char *xasprintf(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

/* Makes room for `needed` items, doubling `*capacity`. New items are zero. */
void *array_reserve(void *items, size_t *capacity, size_t needed, size_t item_size)
	__attribute__((returns_nonnull));

/* Adds an item at the end and gives its address. The arguments are variables, and may change. */
#define ARRAY_APPEND(items, count, capacity)                                         \
	((items) = array_reserve(items, &(capacity), (count) + 1, sizeof(*(items))), \
	 &(items)[(count)++])
