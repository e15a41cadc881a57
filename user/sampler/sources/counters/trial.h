/* Finds out which events get hardware counters, by running them. */
#pragma once

#include "sampler/sources/counters/event_set.h"

/*
 * The first time, runs each group on `cpu` to see that it gets its counters, and splits one that
 * does not. One that gets none is an error if it `must_run`, and else only reported.
 */
int trial_fit_groups(struct event_set *set, int cpu, bool must_run, struct error *err);

/* How many hardware counters can run at once, beside those that others have pinned. */
size_t trial_count_free_counters(int cpu);
