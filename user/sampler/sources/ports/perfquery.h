/* The text of `perfquery -x`. Needs no InfiniBand library. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/model/port_counters.h"

#define PERFQUERY_HEADING "# Port extended counters: Lid "

/* Adds the port's block. A missing counter has no line, and a port with no line has no block. */
void perfquery_format(const struct port_reading *reading, struct buffer *out);
