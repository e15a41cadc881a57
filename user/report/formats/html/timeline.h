/*
 * Numbers over time in bounded memory. Each interval has a slot of its own until there are too
 * many; then neighbours are merged, keeping their lowest, mean and highest value.
 */
#pragma once

#include "lib/base/json.h"
#include "lib/model/value.h"

/* One track's values in one slot. */
struct cell {
	float low, mean, high;
	float weight_ms; /* 0 if there is no number */
	enum state doubt; /* STATE_OK, STATE_SCALED or STATE_PARTIAL */
};

struct slot {
	uint64_t start_ms, end_ms;
	struct cell *cells; /* by column */
	size_t cell_count;
	bool spans_gap;
};

/* All zero is a valid empty timeline. */
struct timeline {
	struct slot *slots;
	size_t count;
	size_t capacity;
	size_t track_count, column_count;
	/* For each track 1 + its column, or 0: most nodes lack half of the figures. */
	uint32_t *columns;
	size_t column_capacity;
	uint64_t stride_ms; /* slots that start in the same stride are one; 0 until it is thinned */
	uint64_t bridged_ms; /* longer gaps are never merged away */
	uint64_t interval_ms; /* of the interval being filled */
};

#define TIMELINE_SLOTS_MIN 48

/* Starts an interval, which may come in any order, and `timeline_set` then fills it. */
void timeline_start(struct timeline *line, uint64_t start_ms, uint64_t end_ms, size_t slot_limit);
void timeline_set(struct timeline *line, size_t track, struct real value);

/* Orders the slots by time, and leaves at most `slot_limit`. */
void timeline_settle(struct timeline *line, size_t slot_limit);

/* Adds a settled timeline as a JSON object, its numbers rounded to so many digits. */
void timeline_format(const struct timeline *line, int digits, struct json *json, const char *key);

void timeline_free(struct timeline *line);
