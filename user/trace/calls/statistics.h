/* One function's figures, from the kernel's totals and histogram. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "calls_slots.h"

/* The times and `failed` cover the timed calls, and mean nothing without one. */
struct statistics {
	uint64_t timed, lost, failed;
	uint64_t min_ns, max_ns, mean_ns, p50_ns, p99_ns;
};

/* At the end, calls still in progress count as lost; before, they do not count yet. */
struct statistics statistics_of(const struct call_totals *totals,
				const struct call_histogram *histogram, bool is_end);
