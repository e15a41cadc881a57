/* The rows of two inputs, each with its counterpart if it has one. */
#pragma once

#include "report/compare/flatten.h"

struct pair {
	const struct entry *sides[2]; /* one may be NULL */
	long double difference; /* B - A */
	double percent; /* of A; infinite if only A is 0 */
	size_t position;
};

/* All zero is valid. */
struct matching {
	struct entries entries[2];
	/* Those with both sides come first, the largest percentage first; then A's, then B's. */
	struct pair *pairs;
	size_t count, capacity;
	size_t common_count;
	bool is_by_host; /* a side has several hosts */
};

void matching_make(struct matching *matching, const struct side sides[2]);
void matching_free(struct matching *matching);
