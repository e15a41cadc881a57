/* Items found by a text key, and listed in the order in which they came. */
#pragma once

#include "lib/base/span.h"

/* All zero is a valid empty index. */
struct index {
	struct index_entry **entries;
	size_t count;
	size_t capacity;
	void *tree;
};

struct index_entry {
	struct span key; /* a copy, with a NUL after it */
	void *item; /* NULL until the caller sets it */
};

/* The entry with this key, made if need be. It never moves. */
struct index_entry *index_entry(struct index *index, struct span key);

/* The item with this key. If there is none, one of `size` zero bytes is made. */
void *index_item(struct index *index, struct span key, size_t size)
	__attribute__((returns_nonnull));

/* NULL if there is none. */
void *index_find(const struct index *index, struct span key);

/* Removes the entries whose item `drop` says yes to, and has freed. */
void index_remove_if(struct index *index, bool (*drop)(void *item, void *context), void *context);

/* Orders the list by key, with node2 before node10. */
void index_sort(struct index *index);

/* `free_item` may be NULL. */
void index_free(struct index *index, void (*free_item)(void *item));

/* The key for something that is known by its address. */
#define ADDRESS_KEY(pointer) ((struct span){ (const char *)&(pointer), sizeof(void *) })
