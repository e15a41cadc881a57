/* A third of the time for reading a log goes into its numbers, so the usual kind is in line. */
#pragma once

#include <endian.h>

#include "lib/base/span.h"

#define EACH_BYTE(byte) (0x0101010101010101ULL * (byte))
/* So many always fit 64 bits. */
#define SAFE_DIGITS 19

/* Eight digits with values from 0 to 9, the first in the lowest byte. */
static inline uint64_t join_digits(uint64_t digits)
{
	digits = (digits * (1 + (10 << 8)) >> 8) & 0x00ff00ff00ff00ff;
	digits = (digits * (1 + (100 << 16)) >> 16) & 0x0000ffff0000ffff;
	return digits * (1 + (10000ULL << 32)) >> 32;
}

/* The same as span_take_u64, and faster for a number after one blank. */
static inline __attribute__((always_inline)) bool log_take_u64(struct span *rest, uint64_t *number)
{
	const char *text = rest->data;
	size_t length = rest->length, at = 2;
	uint64_t sum, word;

	if (length < 2 || text[0] != ' ' || (sum = (unsigned char)text[1] - (uint64_t)'0') > 9)
		return span_take_u64(rest, number);
	if (length >= at + sizeof(word) && text[at] != ' ') {
		memcpy(&word, text + at, sizeof(word));
		word = le64toh(word) ^ EACH_BYTE('0');
		if (!(((word + EACH_BYTE(0x7f - 9)) | word) & EACH_BYTE(0x80))) {
			sum = sum * 100000000 + join_digits(word);
			at += sizeof(word);
		}
	}
	for (; at < length && (word = (unsigned char)text[at] - (uint64_t)'0') <= 9; at++)
		sum = sum * 10 + word;
	if (at > 1 + SAFE_DIGITS)
		return span_take_u64(rest, number);
	*rest = (struct span){ text + at, length - at };
	*number = sum;
	return true;
}
