#include "lib/base/number.h"

#include <endian.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* 10^22 is the last power of ten that a double holds exactly; times 2^53 it fits 128 bits. */
#define EXACT_POWER_MAX 22
#define MANTISSA_BITS 52
#define EXPONENT_BIAS 1023
#define EIGHT_DIGITS_END 100000000

static const double double_powers[EXACT_POWER_MAX + 1] = {
	1e0,  1e1,  1e2,  1e3,	1e4,  1e5,  1e6,  1e7,	1e8,  1e9,  1e10, 1e11,
	1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
};

uint64_t power_of_ten(unsigned exponent)
{
	return (uint64_t)double_powers[exponent];
}

static size_t digit_count(uint64_t number)
{
	/* 1233 / 4096 is log10(2). */
	unsigned guess = (unsigned)(64 - __builtin_clzll(number | 1)) * 1233 >> 12;

	return guess + ((number | 1) >= power_of_ten(guess));
}

/*
 * The digits of a number below 10^8, one to a byte, the first in the lowest. Each step halves all
 * parts at once: 10486 / 2^20 divides four digits by 100, and 103 / 2^10 two digits by 10.
 */
static inline uint64_t eight_digits(uint32_t number)
{
	uint64_t fours = number / 10000 | (uint64_t)(number % 10000) << 32;
	uint64_t hundreds = fours * 10486 >> 20 & 0x0000007f0000007f;
	uint64_t twos = hundreds | (fours - hundreds * 100) << 16;
	uint64_t tens = twos * 103 >> 10 & 0x000f000f000f000f;

	return tens | (twos - tens * 10) << 8;
}

/* Stores eight bytes: the last `count` digits, then NULs. */
static inline void store_digits(char *out, uint64_t digits, size_t count)
{
	uint64_t text = htole64((digits | 0x3030303030303030) >> (64 - 8 * count));

	memcpy(out, &text, sizeof(text));
}

/* Writes the low `count` digits, at least one. */
static void write_digits(char *out, uint64_t number, size_t count)
{
	size_t last = count > 8 ? 8 : count;

	if (count > last)
		write_digits(out, number / EIGHT_DIGITS_END, count - last);
	store_digits(out + count - last, eight_digits(number % EIGHT_DIGITS_END), last);
}

/* Not for 0. */
static inline size_t format_below_1e8(char *out, uint32_t number)
{
	uint64_t digits = eight_digits(number);
	size_t count = 8 - (size_t)__builtin_ctzll(digits) / 8;

	store_digits(out, digits, count);
	return count;
}

/* Likewise. CPUs' numbers are this short, and so is the first part of a second in nanoseconds. */
static inline size_t format_below_1000(char *out, uint32_t number)
{
	uint32_t hundreds = number * 41 >> 12, tens = number * 205 >> 11;
	uint32_t digits = hundreds | (tens - hundreds * 10) << 8 | (number - tens * 10) << 16;
	unsigned zeros = (unsigned)__builtin_ctz(digits) / 8;
	uint32_t text = htole32((digits | 0x303030) >> 8 * zeros);

	memcpy(out, &text, sizeof(text));
	return 3 - zeros;
}

size_t format_above_9(char *out, uint64_t number)
{
	uint64_t high = number / EIGHT_DIGITS_END;
	size_t count;

	if (number < 1000)
		return format_below_1000(out, (uint32_t)number);
	if (number < EIGHT_DIGITS_END)
		return format_below_1e8(out, (uint32_t)number);
	if (high < 1000) {
		count = format_below_1000(out, (uint32_t)high);
	} else if (high < EIGHT_DIGITS_END) {
		count = format_below_1e8(out, (uint32_t)high);
	} else {
		count = format_below_1e8(out, (uint32_t)(high / EIGHT_DIGITS_END));
		store_digits(out + count, eight_digits(high % EIGHT_DIGITS_END), 8);
		count += 8;
	}
	store_digits(out + count, eight_digits(number % EIGHT_DIGITS_END), 8);
	return count + 8;
}

size_t format_decimal(char *out, uint64_t number, unsigned decimals)
{
	size_t length;

	if (!decimals)
		return format_u64(out, number);
	length = format_u64(out, number / power_of_ten(decimals));
	out[length++] = '.';
	write_digits(out + length, number, decimals);
	return length + decimals;
}

static int binary_exponent(double magnitude, uint64_t *mantissa)
{
	uint64_t bits;

	memcpy(&bits, &magnitude, sizeof(bits));
	*mantissa = (bits & ((1ULL << MANTISSA_BITS) - 1)) | 1ULL << MANTISSA_BITS;
	return (int)(bits >> MANTISSA_BITS) - EXPONENT_BIAS;
}

/* magnitude * 10^power without error, rounded half to even. For magnitudes below 2^52. */
static uint64_t scale_exactly(double magnitude, int power)
{
	uint64_t mantissa;
	int shift = MANTISSA_BITS - binary_exponent(magnitude, &mantissa);
	unsigned __int128 top = mantissa, bottom, whole, twice_rest;

	if (shift > 126)
		return 0;
	bottom = (unsigned __int128)1 << shift;
	if (power >= 0) {
		top *= (unsigned __int128)power_of_ten(power / 2) * power_of_ten(power - power / 2);
		whole = top >> shift;
	} else {
		bottom *= power_of_ten(-power);
		whole = top / bottom;
	}
	twice_rest = (top - whole * bottom) * 2;
	return (uint64_t)whole + (twice_rest > bottom || (twice_rest == bottom && (whole & 1)));
}

/*
 * The same, as a rule without 128 bits. Below 2^52 a double holds every half, so rounding the
 * product can move it onto a half, but never across one.
 */
static inline uint64_t scale_and_round(double magnitude, int power)
{
	double scaled = power >= 0 ? magnitude * double_powers[power] :
				     magnitude / double_powers[-power];

	if (scaled < 0x1p52) {
		int64_t whole = (int64_t)scaled;
		double rest = scaled - (double)whole;

		if (rest != 0.5)
			return (uint64_t)whole + (rest > 0.5);
	}
	return scale_exactly(magnitude, power);
}

/* digits / 10^power is the number, rounded. */
struct rounded {
	uint64_t digits;
	int power;
};

/* False for magnitudes that 128 bits cannot scale; those are left to printf. */
static bool round_to_digits(double magnitude, int count, struct rounded *out)
{
	uint64_t mantissa;

	if (!(magnitude >= 1e-16 && magnitude < 1e15))
		return false;
	/* This guess at the decimal exponent is right or one too low. */
	out->power = count - 1 - (binary_exponent(magnitude, &mantissa) * 1233 >> 12);
	if (out->power > EXACT_POWER_MAX)
		return false;
	out->digits = scale_and_round(magnitude, out->power);
	if (out->digits >= power_of_ten(count))
		out->digits = scale_and_round(magnitude, --out->power);
	return true;
}

/* Correctly rounded if the digits fit a double, as it is one operation on two exact values. */
static double read_back(struct rounded number)
{
	return number.power >= 0 ? (double)number.digits / double_powers[number.power] :
				   (double)number.digits * double_powers[-number.power];
}

static size_t format_sign(char *out, double number)
{
	*out = '-';
	return signbit(number) ? 1 : 0;
}

size_t format_exponent(char *out, double number, double *printed)
{
	struct rounded rounded;
	size_t length;

	if (!round_to_digits(fabs(number), 7, &rounded)) {
		length = (size_t)snprintf(out, NUMBER_MAX, "%e", number);
		*printed = strtod(out, NULL);
		return length;
	}
	length = format_sign(out, number);
	/* The first digit moves up, to make room for the point. */
	store_digits(out + length + 1, eight_digits((uint32_t)rounded.digits), 7);
	out[length] = out[length + 1];
	out[length + 1] = '.';
	length += 8;
	out[length++] = 'e';
	out[length++] = rounded.power > 6 ? '-' : '+';
	out[length] = (char)('0' + abs(6 - rounded.power) / 10);
	out[length + 1] = (char)('0' + abs(6 - rounded.power) % 10);
	*printed = copysign(read_back(rounded), number);
	return length + 2;
}

size_t format_four_places(char *out, double number, double *printed)
{
	struct rounded rounded = { scale_and_round(fabs(number), 4), 4 };
	size_t length = format_sign(out, number), count;
	uint64_t digits;

	*printed = copysign(read_back(rounded), number);
	if (rounded.digits >= EIGHT_DIGITS_END)
		return length + format_decimal(out + length, rounded.digits, 4);
	digits = eight_digits((uint32_t)rounded.digits);
	count = 8 - (size_t)__builtin_ctzll(digits | 1 << 24) / 8;
	store_digits(out + length, digits, count);
	length += count - 4;
	out[length] = '.';
	store_digits(out + length + 1, digits, 4);
	return length + 5;
}

size_t format_double(char *out, double number)
{
	double magnitude = fabs(number);
	size_t length = format_sign(out, number), count;
	struct rounded rounded;

	if (magnitude < 1e15 && magnitude == (double)(uint64_t)magnitude)
		return length + format_u64(out + length, (uint64_t)magnitude);
	if (!round_to_digits(magnitude, 15, &rounded) ||
	    (read_back(rounded) != magnitude && !round_to_digits(magnitude, 17, &rounded)))
		return (size_t)snprintf(out, NUMBER_MAX, "%.17g", number);
	for (; rounded.power > 0 && rounded.digits % 10 == 0; rounded.power--)
		rounded.digits /= 10;
	count = digit_count(rounded.digits);
	if ((size_t)rounded.power < count)
		return length + format_decimal(out + length, rounded.digits, rounded.power);
	out[length++] = '0';
	out[length++] = '.';
	write_digits(out + length, rounded.digits, (size_t)rounded.power);
	return length + (size_t)rounded.power;
}

void buffer_add_hex(struct buffer *buf, uint64_t number, unsigned digits)
{
	while (digits--)
		buffer_add_char(buf, "0123456789abcdef"[number >> (4 * digits) & 0xf]);
}
