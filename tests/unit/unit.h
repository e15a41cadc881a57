/* What every unit test includes: cmocka, seeded randomness, and outside reference data. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "lib/base/alloc.h"
#include "lib/base/buffer.h"
#include "lib/base/file.h"

/* SplitMix64: the same numbers on every machine. */
static inline uint64_t random_next(uint64_t *seed)
{
	uint64_t mixed = *seed += 0x9e3779b97f4a7c15;

	mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
	mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
	return mixed ^ mixed >> 31;
}

static inline uint64_t random_below(uint64_t *seed, uint64_t limit)
{
	return limit ? random_next(seed) % limit : 0;
}

/* Changes, drops or doubles a few bytes of `text`, or cuts it short. */
static inline void random_damage(uint64_t *seed, struct span text, struct buffer *out)
{
	buffer_clear(out);
	buffer_add_span(out, text);
	for (uint64_t edits = 1 + random_below(seed, 3); edits && out->length; edits--) {
		size_t at = random_below(seed, out->length);
		uint64_t how = random_below(seed, 10);

		buffer_reserve(out, 1);
		if (how < 3)
			out->data[at] = (char)random_next(seed);
		else if (how < 6)
			out->data[at] = text.data[random_below(seed, text.length)];
		else if (how < 8)
			memmove(out->data + at, out->data + at + 1, --out->length - at);
		else if (how < 9)
			memmove(out->data + at + 1, out->data + at, out->length++ - at);
		else
			out->length = at;
	}
}

/* Reads a file of other tools' real output, which is kept outside the project, or skips. */
static inline void read_reference_or_skip(const char *name, struct buffer *out)
{
	char path[256];

	snprintf(path, sizeof(path), "../shared/reference/data/%s", name);
	if (file_read(path, 1 << 24, out) < 0) {
		print_message("skipped: the reference file %s is absent\n", path);
		skip();
	}
}

#define assert_contains(text, part)                                    \
	do {                                                           \
		if (!strstr(text, part))                               \
			fail_msg("'%s' is not in '%s'", part, (text)); \
	} while (0)
