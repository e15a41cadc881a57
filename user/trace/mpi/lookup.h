/* Values of any one size by a key of up to three numbers. All zero is an empty one. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct key {
	uint64_t numbers[3];
};

#define KEY_OF(...) ((struct key){ { __VA_ARGS__ } })

struct lookup {
	void *root;
};

/* NULL if there is none. A value stays where it is until it is removed. */
void *lookup_find(const struct lookup *lookup, struct key key);

/* Adds a value of zeros if there is none. */
void *lookup_get(struct lookup *lookup, struct key key, size_t value_bytes)
	__attribute__((returns_nonnull));

void lookup_remove(struct lookup *lookup, struct key key);

/* Removes all. `release`, unless NULL, frees what a value points to. */
void lookup_free(struct lookup *lookup, void (*release)(void *value));
