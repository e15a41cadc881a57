/* "Did you mean": the few known names that are nearest to a mistyped one. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/error.h"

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

/* Puts "the nearest are A, B, C" before the cure, if any name was offered. */
void nearest_suggest(const struct nearest *nearest, struct error *err);
