/*
 * Noticing counters whose registers another tool has written behind the kernel's back. LIKWID
 * zeroes them, which perf takes for a jump of about 2^47, and leaves them stopped when it exits.
 */
#pragma once

#include <sys/types.h>

#include "sampler/sources/counters/event_set.h"
#include "tick_slot.h"

/* In rising order of doubt. */
enum verdict {
	COUNTS_POSSIBLE,
	COUNTS_NO_USER_MODE, /* possible only if the CPU has not been in user mode */
	COUNTS_IMPOSSIBLE,
};

enum verdict tampering_judge(const struct event_set *set, const struct tick_slot *before,
			     const struct tick_slot *after);

/* Makes the readings of all events whose registers can be written look like failed ones. */
void tampering_discard(const struct event_set *set, struct tick_slot *reading);

/* What must be checked for a set of events. */
struct tampering_checks {
	bool any; /* an event has registers that can be written */
	bool user_time; /* a verdict can be COUNTS_NO_USER_MODE */
};

struct tampering_checks tampering_checks_for(const struct event_set *set);

/* Takes lines off the text of /proc/stat up to this CPU's, and gives its user time in ticks. */
uint64_t tampering_take_user_ticks(struct span *stat, int cpu);

/* The id of a running process of LIKWID's, or 0. `known` is looked at first. */
pid_t tampering_find_likwid(pid_t known);
