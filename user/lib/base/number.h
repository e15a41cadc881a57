/*
 * Numbers as text, with printf's digits at a small part of its cost. Each format_ function needs
 * room for NUMBER_MAX bytes and returns the length. Any bytes that it writes beyond that are NULs.
 */
#pragma once

#include <stdint.h>

#include "lib/base/buffer.h"

#define NUMBER_MAX 32
#define DECIMALS_MAX 18

uint64_t power_of_ten(unsigned exponent);

size_t format_above_9(char *out, uint64_t number);

/* Most counts of most CPUs are 0, which is not worth a call. */
static inline size_t format_u64(char *out, uint64_t number)
{
	if (number > 9)
		return format_above_9(out, number);
	*out = (char)('0' + number);
	return 1;
}

/* number / 10^decimals, exactly, with all the decimals. */
size_t format_decimal(char *out, uint64_t number, unsigned decimals);

/* As "%e". `*printed` is the value that the text reads back as. */
size_t format_exponent(char *out, double number, double *printed);

/* As "%.4f", for |number| < 1e14. `*printed` is the value that the text reads back as. */
size_t format_four_places(char *out, double number, double *printed);

/* Enough digits to read back as the same finite double: 15 if they do, else 17. */
size_t format_double(char *out, double number);

static inline void buffer_add_u64(struct buffer *buf, uint64_t number)
{
	buf->length += format_u64(buffer_reserve(buf, NUMBER_MAX), number);
}

static inline void buffer_add_decimal(struct buffer *buf, uint64_t number, unsigned decimals)
{
	buf->length += format_decimal(buffer_reserve(buf, NUMBER_MAX), number, decimals);
}

static inline void buffer_add_double(struct buffer *buf, double number)
{
	buf->length += format_double(buffer_reserve(buf, NUMBER_MAX), number);
}

/* Lower-case, with leading zeros up to `digits`; higher digits are dropped. */
void buffer_add_hex(struct buffer *buf, uint64_t number, unsigned digits);
