#include "unit.h"

#include <math.h>

#include "report/formats/html/timeline.h"

#define START_MS 1700000000000

static void add(struct timeline *line, uint64_t second, struct real value, size_t limit)
{
	timeline_start(line, START_MS + 1000 * second, START_MS + 1000 * (second + 1), limit);
	timeline_set(line, 0, value);
}

static void check_json(struct timeline *line, size_t limit, const char *expected)
{
	AUTO_BUFFER struct buffer out = { 0 };

	timeline_settle(line, limit);
	timeline_format(line, 4, &(struct json){ .out = &out }, NULL);
	assert_string_equal(strstr(buffer_string(&out), "\"tracks\""), expected);
	timeline_free(line);
}

static void no_number_is_null_and_makes_a_merged_slot_partial(void **state)
{
	const struct real values[] = {
		{ 1, STATE_OK },    { 3, STATE_SCALED }, { 5, STATE_OK },
		{ 0, STATE_RESET }, { 1e300, STATE_OK }, { 0, STATE_MISSING }
	};
	struct timeline whole = { 0 }, thinned = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(values); i++) {
		add(&whole, i, values[i], 100);
		add(&thinned, i, values[i], 100);
	}
	check_json(&whole, 6,
		   "\"tracks\":[{\"mean\":[1,3,5,null,null,null],\"marks\":\" ~    \"}]}");
	check_json(&thinned, 3,
		   "\"tracks\":[{\"mean\":[2,5,null],\"low\":[1,5,null],\"high\":[3,5,null],"
		   "\"marks\":\"~* \"}]}");
}

/* With gaps, and with a clock that steps back. */
static void thinning_keeps_extremes_and_sum_within_the_limit(void **state)
{
	for (uint64_t round = 0; round < 60; round++) {
		uint64_t seed = round, second = 1000000;
		size_t limit = TIMELINE_SLOTS_MIN + random_below(&seed, 50);
		double low = INFINITY, high = 0, sum = 0, kept_low = INFINITY, kept_high = 0;
		double kept_sum = 0;
		struct timeline line = { 0 };

		for (size_t i = 0; i < 3000; i++) {
			double number = (double)random_below(&seed, 1000000);

			if (!random_below(&seed, 1 + round * round))
				second += random_below(&seed, 600) - 200;
			add(&line, second++, (struct real){ number, STATE_OK }, limit);
			assert_true(line.count <= 2 * limit);
			low = fmin(low, number);
			high = fmax(high, number);
			sum += number;
		}
		timeline_settle(&line, limit);
		assert_in_range(line.count, 1, limit);
		for (size_t i = 0; i < line.count; i++) {
			const struct cell *cell = line.slots[i].cells;

			assert_true(!i || line.slots[i - 1].start_ms <= line.slots[i].start_ms);
			kept_low = fmin(kept_low, cell->low);
			kept_high = fmax(kept_high, cell->high);
			kept_sum += (double)cell->mean * cell->weight_ms / 1000;
		}
		assert_true(kept_low == low && kept_high == high);
		assert_true(fabs(kept_sum / sum - 1) < 1e-5);
		timeline_free(&line);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_number_is_null_and_makes_a_merged_slot_partial),
		cmocka_unit_test(thinning_keeps_extremes_and_sum_within_the_limit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
