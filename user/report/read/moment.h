/* Points in time, as users type and read them. */
#pragma once

#include <stdint.h>

#include "lib/base/buffer.h"
#include "lib/base/error.h"

struct moment {
	enum { MOMENT_UNSET, MOMENT_UNIX, MOMENT_BEFORE_LAST } kind;
	uint64_t ms;
};

/* An option parser: Unix seconds, ISO 8601 (local time unless it has a zone), or such as -2h. */
int option_moment(void *target, const char *text, struct error *err);

/* As 2023-11-14T22:13:20Z, with milliseconds unless they are 0. */
void buffer_add_time(struct buffer *out, uint64_t unix_ms);
