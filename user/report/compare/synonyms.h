/* The names that perf, LIKWID and the CPUs' vendors have for the same event. */
#pragma once

#include "lib/base/buffer.h"

/*
 * Adds a text that is the same for all names of the event, whatever its counting mode. True if the
 * event only comes close to the one that the text names, as APERF does to cycles.
 */
bool synonym_add_key(struct buffer *key, struct span name);
