/* Our number formatting must give the very digits of printf. */
#include <math.h>

#include "lib/base/number.h"
#include "unit.h"

#define ROUNDS 100000

static double random_double(uint64_t *seed)
{
	double sign = random_below(seed, 8) ? 1 : -1;
	double power = pow(10, (double)random_below(seed, 44) - 22);

	switch (random_below(seed, 5)) {
	case 0: /* ties, where rounding is decided by the last bit */
		return sign *
		       ldexp((double)random_below(seed, 1 << 26), -(int)random_below(seed, 9));
	case 1: /* just beside a power of ten */
		return sign * power * (1 - (double)random_below(seed, 3) * 4.9e-8);
	case 2:
		return sign * (double)random_below(seed, 1000) * power;
	case 3: /* decimal ties, which a double misses by less than a product's rounding */
		return sign * ((double)random_below(seed, 10000000) + 0.5) /
		       (double)power_of_ten((unsigned)random_below(seed, 12));
	default:
		return sign * ldexp((double)(random_next(seed) >> 11), -53) * power;
	}
}

static void integers_match_printf(void **state)
{
	char ours[NUMBER_MAX + 1], theirs[NUMBER_MAX + 1];
	uint64_t seed = 1;

	for (int i = 0; i < ROUNDS; i++) {
		uint64_t number = i < 40 ? power_of_ten(i / 2) - i % 2 :
					   random_next(&seed) >> random_below(&seed, 64);

		ours[format_u64(ours, number)] = '\0';
		snprintf(theirs, sizeof(theirs), "%lu", number);
		assert_string_equal(ours, theirs);
		ours[format_decimal(ours, number, 9)] = '\0';
		snprintf(theirs, sizeof(theirs), "%lu.%09lu", number / 1000000000,
			 number % 1000000000);
		assert_string_equal(ours, theirs);
	}
}

static void rounded_forms_match_printf(void **state)
{
	char ours[NUMBER_MAX + 1], theirs[64];
	uint64_t seed = 2;

	for (int i = 0; i < ROUNDS; i++) {
		double number = random_double(&seed), printed;

		ours[format_exponent(ours, number, &printed)] = '\0';
		snprintf(theirs, sizeof(theirs), "%e", number);
		assert_string_equal(ours, theirs);
		assert_true(printed == strtod(theirs, NULL));
		if (fabs(number) >= 1e11)
			continue;
		ours[format_four_places(ours, number, &printed)] = '\0';
		snprintf(theirs, sizeof(theirs), "%.4f", number);
		assert_string_equal(ours, theirs);
		assert_true(printed == strtod(theirs, NULL));
	}
}

static void doubles_read_back_exactly(void **state)
{
	char ours[NUMBER_MAX + 1];
	uint64_t seed = 3;

	for (int i = 0; i < ROUNDS; i++) {
		double number = random_double(&seed);

		ours[format_double(ours, number)] = '\0';
		assert_true(strtod(ours, NULL) == number);
	}
	ours[format_double(ours, 0.1)] = '\0';
	assert_string_equal(ours, "0.1");
	ours[format_double(ours, 1250)] = '\0';
	assert_string_equal(ours, "1250");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(integers_match_printf),
		cmocka_unit_test(rounded_forms_match_printf),
		cmocka_unit_test(doubles_read_back_exactly),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
