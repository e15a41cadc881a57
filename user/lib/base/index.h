/* A hash table: items found by a key of any bytes, and listed in the order in which they came. */
#pragma once

#include "lib/base/span.h"

/* All zero is a valid empty index. */
struct index {
	struct index_entry **entries;
	size_t count;
	size_t capacity; /* of entries and of buckets; a power of two */
	struct index_entry **buckets;
};

struct index_entry {
	struct span key; /* a copy, with a NUL after it */
	void *item; /* NULL until the caller sets it */
	struct index_entry *next; /* in its bucket */
	uint32_t hash, position;
};

/* The entry with this key, made if need be. It never moves. */
struct index_entry *index_entry(struct index *index, struct span key);

/*
 * The same, for keys that mostly come in the order of the list. It tries the place `*next` first,
 * which spares the cache misses of a large table, and leaves the place after the entry there.
 */
static inline struct index_entry *index_entry_in_order(struct index *index, struct span key,
						       size_t *next)
{
	struct index_entry *entry = *next < index->count ? index->entries[*next] : NULL;

	if (!entry || !span_equals(entry->key, key))
		entry = index_entry(index, key);
	*next = entry->position + 1;
	return entry;
}

/* The item with this key. If there is none, one of `size` zero bytes is made. */
void *index_item(struct index *index, struct span key, size_t size)
	__attribute__((returns_nonnull));

/* NULL if there is none. */
void *index_find(const struct index *index, struct span key);

/* Returns the item, or NULL, for the caller to free. The last entry takes its place in the list. */
void *index_remove(struct index *index, struct span key);

/* Removes the entries for which `drop` returns true, keeping the order. `drop` frees the item. */
void index_remove_if(struct index *index, bool (*drop)(void *item, void *context), void *context);

/* Moves the entries of `part`, which has none of its keys, to the end of `index`. */
void index_join(struct index *index, struct index *part);

/* Orders the list by key, with node2 before node10. */
void index_sort(struct index *index);

/* `free_item` may be NULL. */
void index_free(struct index *index, void (*free_item)(void *item));

/* The key for something that is known by its address. */
#define ADDRESS_KEY(pointer) ((struct span){ (const char *)&(pointer), sizeof(void *) })

/* A key of one or more integers, valid to the end of the block. */
#define KEY_OF(...)                                                \
	((struct span){ (const char *)(uint64_t[]){ __VA_ARGS__ }, \
			sizeof((uint64_t[]){ __VA_ARGS__ }) })
