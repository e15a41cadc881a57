/* A number, and how far it can be trusted. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "lib/base/span.h"

/* In rising order of doubt. From STATE_MISSING on there is no number. */
enum state {
	STATE_OK,
	STATE_SCALED, /* multiplexed: an estimate from part of the time */
	STATE_PARTIAL, /* covers part of the interval, or some of the CPUs */
	STATE_MISSING,
	STATE_RESET, /* the counter fell, or belongs to a new device */
	STATE_SATURATED, /* the counter stands at its top */
	STATE_UNDEFINED, /* a ratio over zero */
	STATE_ELSEWHERE, /* counted on another CPU, as for a whole socket: no gap, and no row */
};

struct value {
	uint64_t count;
	enum state state;
};

/* The result of a formula. */
struct real {
	double number;
	enum state state;
};

static inline bool state_has_number(enum state state)
{
	return state < STATE_MISSING;
}

static inline enum state state_worse(enum state a, enum state b)
{
	return a > b ? a : b;
}

static inline struct value value_ok(uint64_t count)
{
	return (struct value){ count, STATE_OK };
}

static inline struct value value_none(enum state why)
{
	return (struct value){ 0, why };
}

/* whole * share / of, rounded. */
static inline uint64_t count_share(uint64_t whole, uint64_t share, uint64_t of)
{
	return (uint64_t)(((unsigned __int128)whole * share + of / 2) / of);
}

/* How far a cumulative counter rose. A fall is a reset. */
static inline struct value value_rise(uint64_t before, uint64_t after)
{
	return after >= before ? value_ok(after - before) : value_none(STATE_RESET);
}

/* The rise from `*previous` to `reading`, which then takes its place. */
static inline struct value value_advance(struct value *previous, struct value reading)
{
	struct value before = *previous;

	*previous = reading;
	if (before.state != STATE_OK || reading.state != STATE_OK)
		return value_none(STATE_MISSING);
	return value_rise(before.count, reading.count);
}

/* What follows a number for people: "~" for an estimate and "*" for a part. */
static inline const char *state_mark(enum state state)
{
	return state == STATE_SCALED ? "~" : state == STATE_PARTIAL ? "*" : "";
}

const char *state_name(enum state state);
bool state_parse(struct span name, enum state *state);

/* A sum of which one part has no number is partial. */
struct value value_sum(struct value a, struct value b);
