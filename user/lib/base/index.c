#include "lib/base/index.h"

#include <stdlib.h>
#include <sys/auxv.h>

#include "lib/base/alloc.h"

#define ODD_MULTIPLIER 0x9e3779b97f4a7c15

/* Random for each process, so that no input file can be made whose names all collide. */
static uint64_t seed;

static void __attribute__((constructor)) choose_seed(void)
{
	const void *random_bytes = (const void *)getauxval(AT_RANDOM);

	if (random_bytes)
		memcpy(&seed, random_bytes, sizeof(seed));
}

static uint64_t mix(uint64_t number)
{
	unsigned __int128 product = (unsigned __int128)number * ODD_MULTIPLIER;

	return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static uint32_t hash_of(struct span key)
{
	uint64_t hash = mix(seed + key.length), word;

	for (; key.length >= sizeof(word); key = span_after(key, sizeof(word))) {
		memcpy(&word, key.data, sizeof(word));
		hash = mix(hash ^ word);
	}
	for (word = 0; key.length; key.length--)
		word = word << 8 | (unsigned char)key.data[key.length - 1];
	return (uint32_t)mix(mix(hash ^ word));
}

/* The pointer to the key's entry, or the NULL that ends its bucket. */
static struct index_entry **link_to(const struct index *index, struct span key, uint32_t hash)
{
	struct index_entry **link = &index->buckets[hash & (index->capacity - 1)];

	while (*link && ((*link)->hash != hash || !span_equals((*link)->key, key)))
		link = &(*link)->next;
	return link;
}

static void add_to_bucket(struct index *index, struct index_entry *entry)
{
	struct index_entry **bucket = &index->buckets[entry->hash & (index->capacity - 1)];

	entry->next = *bucket;
	*bucket = entry;
}

/* After the list has grown or changed its order. */
static void rebuild(struct index *index)
{
	free(index->buckets);
	index->buckets = xcalloc(index->capacity, sizeof(void *));
	for (size_t i = 0; i < index->count; i++) {
		index->entries[i]->position = (uint32_t)i;
		add_to_bucket(index, index->entries[i]);
	}
}

static struct index_entry *append(struct index *index, struct index_entry *entry)
{
	if (index->count == index->capacity) {
		index->capacity = index->capacity * 2 ?: 8;
		index->entries = xreallocarray(index->entries, index->capacity, sizeof(void *));
		rebuild(index);
	}
	entry->position = (uint32_t)index->count;
	add_to_bucket(index, entry);
	return index->entries[index->count++] = entry;
}

struct index_entry *index_entry(struct index *index, struct span key)
{
	uint32_t hash = hash_of(key);
	struct index_entry *entry = index->count ? *link_to(index, key, hash) : NULL;

	if (entry)
		return entry;
	entry = xcalloc(1, sizeof(*entry) + key.length + 1);
	span_copy(key, (char *)(entry + 1), key.length + 1);
	entry->key = (struct span){ (char *)(entry + 1), key.length };
	entry->hash = hash;
	return append(index, entry);
}

void index_join(struct index *index, struct index *part)
{
	for (size_t i = 0; i < part->count; i++)
		append(index, part->entries[i]);
	part->count = 0;
	index_free(part, NULL);
}

void *index_item(struct index *index, struct span key, size_t size)
{
	struct index_entry *entry = index_entry(index, key);

	return entry->item = entry->item ?: xcalloc(1, size);
}

void *index_find(const struct index *index, struct span key)
{
	const struct index_entry *entry = index->count ? *link_to(index, key, hash_of(key)) : NULL;

	return entry ? entry->item : NULL;
}

void *index_remove(struct index *index, struct span key)
{
	struct index_entry **link = index->count ? link_to(index, key, hash_of(key)) : NULL;
	AUTO_FREE struct index_entry *entry = link ? *link : NULL;

	if (!entry)
		return NULL;
	*link = entry->next;
	index->entries[entry->position] = index->entries[--index->count];
	index->entries[entry->position]->position = entry->position;
	return entry->item;
}

void index_remove_if(struct index *index, bool (*drop)(void *item, void *context), void *context)
{
	size_t kept = 0;

	for (size_t i = 0; i < index->count; i++) {
		struct index_entry *entry = index->entries[i];

		if (drop(entry->item, context)) {
			*link_to(index, entry->key, entry->hash) = entry->next;
			free(entry);
		} else {
			entry->position = (uint32_t)kept;
			index->entries[kept++] = entry;
		}
	}
	index->count = kept;
}

static int compare_as_names(const void *left, const void *right)
{
	const struct index_entry *const *a = left, *const *b = right;

	return strverscmp((*a)->key.data, (*b)->key.data);
}

void index_sort(struct index *index)
{
	if (!index->count)
		return;
	qsort(index->entries, index->count, sizeof(void *), compare_as_names);
	rebuild(index);
}

void index_free(struct index *index, void (*free_item)(void *item))
{
	for (size_t i = 0; free_item && i < index->count; i++)
		free_item(index->entries[i]->item);
	for (size_t i = 0; i < index->count; i++)
		free(index->entries[i]);
	free(index->entries);
	free(index->buckets);
	*index = (struct index){ 0 };
}
