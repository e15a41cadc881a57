/* One side's totals as a flat list: an entry for each row that a report would have. */
#pragma once

#include "report/compare/side.h"

/* Its texts belong to the side and the catalog. */
struct entry {
	const char *host, *scope, *name;
	struct span metric;
	uint64_t count;
	double number;
	struct entry *partner, *next_candidate;
	int cpu;
	unsigned cpu_count; /* that the node's row sums; 0 if that is not known */
	enum state state;
	uint8_t decimals;
	bool since_boot, user_only;
	bool is_event; /* of the scope "counter" */
	bool is_field; /* then `count` and `decimals` give it exactly */
	bool is_summable;
	bool starts_row; /* those up to the next such have its host, scope, name and CPU */
};

/* All zero is valid. */
struct entries {
	struct entry *items;
	size_t count, capacity;
};

void entries_of_side(struct entries *entries, const struct side *side);

/* A row comes twice from an event on several counters, or from runs whose groups differ. */
void entry_absorb(struct entry *entry, struct entry *repeat);
