#include <stdlib.h>

#include "trace/calls/statistics.h"
#include "unit.h"

static void every_duration_lies_in_its_bucket(void **state)
{
	unsigned short seed[3] = { 1, 2, 3 };

	for (int i = 0; i < 100000; i++) {
		uint64_t random = (uint64_t)nrand48(seed) << 31 | (uint64_t)nrand48(seed);
		uint64_t ns = random >> (16 + i % 46), bucket = histogram_bucket(ns);
		uint64_t floor_ns = histogram_floor_ns(bucket),
			 next_ns = histogram_floor_ns(bucket + 1);

		assert_true(bucket < HISTOGRAM_BUCKETS);
		assert_in_range(ns, floor_ns, next_ns - 1);
		assert_true(next_ns - floor_ns <= 1 + floor_ns / 32);
	}
}

static void percentiles_are_within_one_part_in_64(void **state)
{
	static struct call_histogram histogram;
	struct call_totals totals = {
		.entered = 1003, .lost = 1, .max_ns = 1000000, .inverted_min_ns = ~1000ULL
	};
	struct statistics statistics;

	for (uint64_t ns = 1000; ns <= 1000000; ns += 1000) {
		histogram.counts[histogram_bucket(ns)]++;
		totals.sum_ns += ns;
	}
	statistics = statistics_of(&totals, &histogram, false);
	assert_int_equal(statistics.timed, 1000);
	assert_int_equal(statistics.mean_ns, 500500);
	assert_in_range(statistics.p50_ns, 500000 * 63 / 64, 500000 * 65 / 64);
	assert_in_range(statistics.p99_ns, 990000 * 63 / 64, 1000000);
	assert_int_equal(statistics.lost, 1);
	assert_int_equal(statistics_of(&totals, &histogram, true).lost, 3);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_duration_lies_in_its_bucket),
		cmocka_unit_test(percentiles_are_within_one_part_in_64),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
