/* Which probes a function gets. */
#pragma once

#include "trace/calls/functions.h"

/* Adds them to the file, and sets the function's regions. NULL, or why it cannot be counted. */
const char *probe_plan_choose(struct traced_file *file, struct function *function, size_t number,
			      bool needs_result);

/* Call it once all functions are chosen. */
void probe_plan_finish(struct traced_file *file);
