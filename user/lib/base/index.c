#include "lib/base/index.h"

#include <search.h>
#include <stdlib.h>

#include "lib/base/alloc.h"

static int compare_keys(const void *left, const void *right)
{
	const struct span *a = left, *b = right;

	if (a->length != b->length)
		return a->length < b->length ? -1 : 1;
	return memcmp(a->data, b->data, a->length);
}

struct index_entry *index_entry(struct index *index, struct span key)
{
	struct index_entry **found = tfind(&key, &index->tree, compare_keys), *entry;

	if (found)
		return *found;
	entry = xcalloc(1, sizeof(*entry) + key.length + 1);
	entry->key = (struct span){ memcpy(entry + 1, key.data, key.length), key.length };
	if (!tsearch(entry, &index->tree, compare_keys))
		abort();
	index->entries =
		array_reserve(index->entries, &index->capacity, index->count + 1, sizeof(void *));
	index->entries[index->count++] = entry;
	return entry;
}

void *index_item(struct index *index, struct span key, size_t size)
{
	struct index_entry *entry = index_entry(index, key);

	return entry->item = entry->item ?: xcalloc(1, size);
}

void *index_find(const struct index *index, struct span key)
{
	struct index_entry **found = tfind(&key, &index->tree, compare_keys);

	return found ? (*found)->item : NULL;
}

void index_remove_if(struct index *index, bool (*drop)(void *item, void *context), void *context)
{
	size_t kept = 0;

	for (size_t i = 0; i < index->count; i++) {
		struct index_entry *entry = index->entries[i];

		if (drop(entry->item, context)) {
			tdelete(entry, &index->tree, compare_keys);
			free(entry);
		} else {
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
	if (index->count)
		qsort(index->entries, index->count, sizeof(void *), compare_as_names);
}

void index_free(struct index *index, void (*free_item)(void *item))
{
	for (size_t i = 0; free_item && i < index->count; i++)
		free_item(index->entries[i]->item);
	tdestroy(index->tree, free);
	free(index->entries);
	*index = (struct index){ 0 };
}
