/* One side's totals as a flat list: an entry for each row that a report would have. */
#pragma once

#include "report/compare/side.h"

/* Its texts belong to the side and the catalog. */
struct entry {
	const char *host, *scope, *name;
	struct span metric;
	const char *block_name, *field_name; /* what it was made from */
	const char *unit; /* or NULL */
	uint64_t count;
	double number;
	double uncertainty; /* in its unit, either way */
	struct entry *partner, *next_candidate;
	int cpu;
	unsigned cpu_count; /* that the node's row sums; 0 if that is not known */
	enum state state;
	uint8_t decimals;
	bool since_boot, user_only;
	bool is_event; /* of the scope "counter" */
	bool is_field; /* then `count` and `decimals` give it exactly */
	bool is_summable, is_ratio;
	bool is_derived; /* summed or averaged as another tool does, and shown only beside such a
			    row */
	bool starts_row; /* those up to the next such have its host, scope, name and CPU */
};

/* All zero is valid. */
struct entries {
	struct entry *items;
	size_t count, capacity;
};

/* `totals` is one of the side's. */
void entries_of_totals(struct entries *entries, const struct side *side,
		       const struct totals *totals);

long double entry_number(const struct entry *entry);

/* A row comes twice from an event on several counters, or from runs whose groups differ. */
void entry_absorb(struct entry *entry, struct entry *repeat);
