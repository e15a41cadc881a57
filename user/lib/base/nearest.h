/* "Did you mean": the few known names that are nearest to a mistyped one. */
#pragma once

#include "lib/base/buffer.h"

#define NEAREST_COUNT 3
#define NEAREST_NAME_MAX 128

struct nearest {
	const char *wanted;
	size_t count;
	struct {
		unsigned distance;
		char name[NEAREST_NAME_MAX];
	} best[NEAREST_COUNT];
};

/* Keeps `name` if it is among the nearest so far, by edits needed with case ignored. */
void nearest_offer(struct nearest *nearest, struct span name);

/* Adds "A, B, C". */
void nearest_format(const struct nearest *nearest, struct buffer *out);
