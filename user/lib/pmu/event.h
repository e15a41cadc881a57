/* From an event's name to the perf events that count it. */
#pragma once

#include "lib/pmu/counter_name.h"
#include "lib/pmu/machine.h"

/* One row of a group. Its count is the sum of its events: one a kind of core, or one a channel. */
struct resolved_events {
	struct event *events;
	size_t count;
	struct buffer encoding;
	size_t box_count; /* how many PMUs the counter's box was picked from */
	bool is_unconfirmed; /* the code is LIKWID's, and Linux lists it for older models only */
};

/* Fills `set`, which starts all zero and is freed whatever the result. */
enum event_result event_resolve(const struct machine *machine, const char *name,
				const struct counter *counter, struct resolved_events *set,
				struct error *err);
void resolved_events_free(struct resolved_events *set);
