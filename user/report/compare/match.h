/* The rows of two inputs, each with its counterpart if it has one. */
#pragma once

#include "report/compare/flatten.h"

struct pair {
	const struct entry *sides[2]; /* one may be NULL */
	long double difference; /* B - A */
	double percent; /* of A; infinite if only A is 0 */
	double uncertainty; /* of the difference */
	double sure_percent; /* what lies beyond that, without its sign */
	double weight; /* that again, against the largest row of its kind */
	size_t position;
};

/* All zero is valid. */
struct matching {
	struct entries entries[2];
	/* Those with both sides come first, by falling weight; then A's, then B's. */
	struct pair *pairs;
	size_t count, capacity;
	size_t common_count;
	bool has_uncertainty;
	bool is_by_host; /* a side has several hosts */
};

void matching_make(struct matching *matching, const struct side sides[2]);
void matching_free(struct matching *matching);
