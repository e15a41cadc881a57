/* When to try again what keeps failing. All zero is healthy: assign that after a success. */
#pragma once

#include "lib/base/clock.h"

struct backoff {
	uint64_t since_ns; /* the first failure in a row */
	uint64_t retry_ns;
};

/*
 * Waits `least_ns` and half as long as the fault has lasted, at most `most_ns`. A short fault is
 * thus retried at once, and a lasting one seldom, at any sampling interval.
 */
static inline void backoff_fail(struct backoff *backoff, uint64_t now_ns, uint64_t least_ns,
				uint64_t most_ns)
{
	uint64_t wait_ns;

	if (!backoff->since_ns)
		backoff->since_ns = now_ns;
	wait_ns = least_ns + (now_ns - backoff->since_ns) / 2;
	backoff->retry_ns = now_ns + (wait_ns < most_ns ? wait_ns : most_ns);
}

static inline bool backoff_is_failing(const struct backoff *backoff)
{
	return backoff->since_ns != 0;
}

static inline bool backoff_due(const struct backoff *backoff, uint64_t now_ns)
{
	return now_ns >= backoff->retry_ns;
}
