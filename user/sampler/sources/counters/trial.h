/* Finds out which events get hardware counters, by running them. */
#pragma once

#include "sampler/sources/counters/event_set.h"

/*
 * The first time, runs the groups on `cpu`. If they all fit with equal events opened once, they are
 * opened so. Else each keeps its own, which keeps its ratios exact while the groups take turns, and
 * one that does not fit even alone is split. One that gets no counters is an error if it
 * `must_run`, and else only reported.
 */
int trial_fit_groups(struct event_set *set, int cpu, bool must_run, struct error *err);

/*
 * Goes back to 32 bits if the PMU may have 64 in its cycle counter alone. True if an event has
 * changed, and must be opened anew.
 */
bool trial_undo_widening(struct event_set *set);

/* True if all the open ones of these events are counting now, so that none waits for its turn. */
bool trial_all_run_at_once(const int *fds, size_t count);

/* How many hardware counters can run at once, beside those that others have pinned. */
size_t trial_count_free_counters(int cpu);
