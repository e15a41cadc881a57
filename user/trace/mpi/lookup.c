#include "trace/mpi/lookup.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/alloc.h"
#include "lib/base/error.h"

/* A node is a key, followed by its value. */
static int compare_keys(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct key));
}

void *lookup_find(const struct lookup *lookup, struct key key)
{
	struct key **node = tfind(&key, &lookup->root, compare_keys);

	return node ? *node + 1 : NULL;
}

void *lookup_get(struct lookup *lookup, struct key key, size_t value_bytes)
{
	void *value = lookup_find(lookup, key);
	struct key *node;

	if (value)
		return value;
	node = xcalloc(1, sizeof(key) + value_bytes);
	*node = key;
	if (!tsearch(node, &lookup->root, compare_keys)) {
		notice("out of memory");
		exit(EXIT_FAILURE);
	}
	return node + 1; /* NOLINT(clang-analyzer-unix.Malloc): the tree has it */
}

void lookup_remove(struct lookup *lookup, struct key key)
{
	struct key *value = lookup_find(lookup, key);

	if (!value)
		return;
	tdelete(&key, &lookup->root, compare_keys);
	free(value - 1);
}

void lookup_free(struct lookup *lookup, void (*release)(void *value))
{
	while (lookup->root) {
		struct key *node = *(struct key **)lookup->root;

		if (release)
			release(node + 1);
		lookup_remove(lookup, *node);
	}
}
