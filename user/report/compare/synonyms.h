/* The names that perf, LIKWID and our groups have for the same event. */
#pragma once

#include "lib/base/buffer.h"

/*
 * Adds a text that is the same for all names of an event. With `or_close`, also for events that
 * count the same thing by other means.
 */
void synonym_add_key(struct buffer *key, struct span name, bool or_close);
