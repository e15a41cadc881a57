/* An event's name as perf prints it: cycles, cycles:uD, cpu/cycles/u. */
#pragma once

#include "lib/base/span.h"

struct perf_name {
	struct span event; /* keeps its modifiers if they make it count something else, as :k */
	bool user_only;
};

struct perf_name perf_name_parse(struct span name);
