/* Amounts as a sentence has them. */
#pragma once

#include <stdint.h>

#include "lib/base/buffer.h"

/* Short enough to be returned, and so to be an argument of buffer_printf. */
struct words {
	char text[48];
};

/* 25%; 0.4% */
struct words percent_words(double share);

/* 12.0; 0.04 */
struct words cores_words(double cores);

/* 512 bytes; 1.5 GiB */
struct words bytes_words(double bytes);

/* 6.2 s; 14 min; 3.5 h */
struct words duration_words(double seconds);

/* 17:05:18, in UTC; with the date in front if it is not that of `near_ms`. */
struct words clock_words(uint64_t unix_ms, uint64_t near_ms);

static inline const char *plural_s(double count)
{
	return count == 1 ? "" : "s";
}
