/* Fine steps: random ones survive the log's text, and on any time axis add up to their rows. */
#include "unit.h"

#include "lib/base/clock.h"
#include "lib/log/step_text.h"
#include "lib/model/step_walk.h"

#define CPUS 3
#define FIELDS 3
#define START_NS (1000 * NS_PER_S)

static const struct field fields[FIELDS] = { { .name = "a" }, { .name = "b" }, { .name = "c" } };

struct made {
	struct schema *schema;
	struct record record;
	struct steps steps;
	struct buffer text;
};

static void make_ticks(uint64_t *seed, struct steps *steps, int cpu)
{
	struct step_ticks *ticks = steps_begin_cpu(steps, cpu);
	uint64_t skips = random_below(seed, 4);

	ticks->lost = random_below(seed, 5) ? 0 : 7;
	for (uint64_t due_ns = START_NS - 3 * steps->step_ns;
	     due_ns < START_NS + steps->record->elapsed_ns; due_ns += steps->step_ns)
		if (!ticks->count || random_below(seed, 4) >= skips)
			steps_add_tick(steps, ticks, due_ns + random_below(seed, 900) * NS_PER_US);
}

static void make_counts(uint64_t *seed, struct steps *steps, struct series *series)
{
	struct value *whole = block_values(series->block, series->row);

	for (size_t i = 0; i < FIELDS; i++) {
		uint64_t sum = 0, limit = 1ULL << random_below(seed, 4) * 18;

		for (size_t step = 0; step <= series->tick_count; step++) {
			sum += random_below(seed, 2) * random_below(seed, limit);
			if (step < series->tick_count)
				series_sums(steps, series, step)[i] = sum;
		}
		whole[i] = random_below(seed, 8) ? value_ok(sum) : value_none(STATE_MISSING);
	}
}

static void make(uint64_t *seed, struct made *made)
{
	struct steps *steps = &made->steps;
	struct record *rec = &made->record;

	record_clear(rec);
	rec->elapsed_ns = 1 + random_below(seed, 40 * NS_PER_MS);
	for (int i = 0; i < 2; i++) {
		struct block *block = record_add_block(rec, made->schema, i ? "x y" : "ib0");

		for (int cpu = 0; cpu < CPUS; cpu++)
			block_add_row(block, cpu,
				      rec->elapsed_ns / (random_below(seed, 10) ? 1 : 3) +
					      random_below(seed, NS_PER_MS));
	}
	steps->step_ns = (1 + random_below(seed, 3)) * NS_PER_MS;
	steps->due_ns = random_next(seed);
	steps_begin(steps, rec, START_NS);
	for (int cpu = 0; cpu < CPUS; cpu++)
		make_ticks(seed, steps, cpu);
	for (size_t i = 0; i < steps->series_count; i++) {
		if (random_below(seed, 10))
			steps_place(steps, &steps->series[i],
				    START_NS - random_below(seed, 2 * NS_PER_MS));
		make_counts(seed, steps, &steps->series[i]);
	}
	buffer_clear(&made->text);
	step_text_encode(steps, rec, 5, &made->text);
}

static bool decode(struct span text, const struct record *rec, struct steps *steps)
{
	uint64_t wall_offset_ns;

	steps_begin(steps, rec, START_NS);
	return step_text_decode_start(&text, steps, &wall_offset_ns) &&
	       step_text_decode(text, steps);
}

static void check_walk(const struct steps *steps, uint64_t step_ns)
{
	struct step_walk walk = { 0 };
	struct record total = { 0 };
	uint64_t end_ns = START_NS;

	for (step_walk_start(&walk, steps, step_ns); step_walk_next(&walk); end_ns = walk.end_ns) {
		assert_true(walk.start_ns == end_ns && walk.end_ns > end_ns);
		record_add_later(&total, &walk.step);
	}
	assert_int_equal(total.elapsed_ns, steps->record->elapsed_ns);
	assert_int_equal(total.block_count, 2);
	for (const struct block *sum = total.blocks; sum < total.blocks + 2; sum++) {
		const struct block *whole = &steps->record->blocks[sum->name[0] == 'x'];

		for (size_t i = 0; i < (size_t)CPUS * FIELDS; i++) {
			assert_int_equal(sum->values[i].count, whole->values[i].count);
			assert_true(sum->values[i].state >= whole->values[i].state);
		}
	}
	record_free(&total);
	step_walk_free(&walk);
}

static void check_same(const struct steps *a, const struct steps *b)
{
	struct value ours[FIELDS], theirs[FIELDS];

	for (size_t i = 0; i < a->series_count; i++) {
		assert_int_equal(a->series[i].tick_count, b->series[i].tick_count);
		for (size_t step = 0; step <= a->series[i].tick_count; step++) {
			assert_int_equal(series_time_ns(a, &a->series[i], step),
					 series_time_ns(b, &b->series[i], step));
			series_values(a, &a->series[i], step, ours);
			series_values(b, &b->series[i], step, theirs);
			for (size_t k = 0; k < FIELDS; k++)
				assert_true(ours[k].count == theirs[k].count &&
					    ours[k].state == theirs[k].state);
		}
	}
}

static void test_steps_survive_the_log_and_damage(void **state)
{
	struct made made = { .schema = schema_new("traffic", NULL, fields, FIELDS) };
	AUTO_BUFFER struct buffer damaged = { 0 };
	struct steps read = { 0 };
	uint64_t seed = 1;
	size_t refused = 0;

	for (int round = 0; round < 2000; round++) {
		make(&seed, &made);
		assert_true(decode(buffer_span(&made.text), &made.record, &read));
		check_same(&made.steps, &read);
		check_walk(&read, read.step_ns);
		check_walk(&read, read.step_ns * 7 / 2);
		for (int i = 0; i < 5; i++) {
			random_damage(&seed, buffer_span(&made.text), &damaged);
			if (decode(buffer_span(&damaged), &made.record, &read))
				check_walk(&read, read.step_ns);
			else
				refused++;
		}
	}
	assert_in_range(refused, 2000, 9500);
	steps_free(&read);
	steps_free(&made.steps);
	record_free(&made.record);
	buffer_free(&made.text);
	schema_free(made.schema);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(
		test_steps_survive_the_log_and_damage) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
