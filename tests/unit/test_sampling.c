/* The sampler's arithmetic and its small parsers. */
#include <sys/mman.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/cpuset.h"
#include "lib/base/number.h"
#include "lib/log/encode.h"
#include "sampler/schedule.h"
#include "sampler/sources/counters/event_set.h"
#include "sampler/writer/tail.h"
#include "tick_slot.h"
#include "unit.h"

static void assert_value(struct value value, uint64_t count, enum state state)
{
	assert_string_equal(state_name(value.state), state_name(state));
	assert_int_equal(value.count, count);
}

static struct value difference(uint64_t count, uint64_t enabled, uint64_t running)
{
	return event_difference(&(struct bpf_perf_event_value){ 1000, 900, 300 },
				&(struct bpf_perf_event_value){ count, enabled, running });
}

static void counts_are_scaled_by_the_intervals_own_times(void **state)
{
	assert_value(difference(1500, 1000, 400), 500, STATE_OK);
	assert_value(difference(1500, 1000, 325), 2000, STATE_SCALED);
	assert_value(difference(1000 + (1ULL << 44), 900 + (1ULL << 42), 300 + (1ULL << 41)),
		     1ULL << 45, STATE_SCALED);
	assert_value(difference(1000, 1000, 300), 0, STATE_MISSING);
	assert_value(difference(0, 0, 0), 0, STATE_MISSING);
	assert_value(difference(10, 1000, 400), 0, STATE_RESET);
}

static void an_event_of_one_kind_of_core_is_missing_on_the_other(void **state)
{
	const struct field fields[] = { { .name = "both" },
					{ .name = "big" },
					{ .name = "socket" } };
	struct cpuset big = { { 1 } }, little = { { 2 } };
	struct event events[] = { { .field = 0, .cpus = &big },
				  { .field = 0, .cpus = &little },
				  { .field = 1, .cpus = &big },
				  { .field = 2, .cpus = &big, .shared = true } };
	struct schema *schema = schema_new("counter", "G", fields, 3);
	const struct event_group counted = { &(struct group){ .events = events, .event_count = 4 },
					     schema, 0, true };
	const struct bpf_perf_event_value before[] = {
		{ 0, 1, 1 }, { 0, 1, 1 }, { 0, 1, 1 }, { 0, 1, 1 }
	};
	const struct bpf_perf_event_value after[] = {
		{ 5, 2, 2 }, { 6, 2, 2 }, { 7, 2, 2 }, { 8, 2, 2 }
	};
	struct value values[3];

	event_group_values(&counted, 1, false, before, after, values);
	assert_value(values[0], 6, STATE_OK);
	assert_value(values[1], 0, STATE_MISSING);
	assert_value(values[2], 0, STATE_ELSEWHERE);
	event_group_values(&counted, 0, true, before, after, values);
	assert_value(values[0], 0, STATE_ELSEWHERE);
	assert_value(values[2], 8, STATE_OK);
	schema_free(schema);
}

static void every_half_written_slot_breaks_its_checksum(void **state)
{
	enum { WORDS = 1 + 3 * 3 };
	union reading {
		__u64 words[WORDS];
		struct {
			__u64 time_ns;
			struct bpf_perf_event_value events[3];
		};
	} old, new, mixed;
	uint64_t seed = 6, checksums[1 << WORDS];

	for (int i = 0; i < WORDS; i++) {
		old.words[i] = random_next(&seed) >> 20;
		new.words[i] = old.words[i] + 1000000000;
	}
	for (int choice = 0; choice < 1 << WORDS; choice++) {
		for (int i = 0; i < WORDS; i++)
			mixed.words[i] = choice >> i & 1 ? new.words[i] : old.words[i];
		checksums[choice] = mixed.time_ns;
		for (int i = 0; i < 3; i++)
			checksums[choice] = tick_checksum_add(checksums[choice], &mixed.events[i]);
	}
	for (int choice = 1; choice < (1 << WORDS) - 1; choice++)
		assert_true(checksums[choice] != checksums[0] &&
			    checksums[choice] != checksums[(1 << WORDS) - 1]);
}

static void the_schedule_follows_a_step_only_on_the_wall_clock(void **state)
{
	const int64_t second = NS_PER_S;
	struct schedule endless = schedule_start(10 * second, true, 5 * second, 1002 * second);
	struct schedule limited = schedule_start(10 * second, false, 5 * second, 1002 * second);

	assert_int_equal(endless.boundary_ns, 8 * second);
	assert_false(schedule_advance(&endless, 8 * second, 1002 * second + 300));
	assert_int_equal(schedule_catch_up(&endless, 25 * second), 2);
	assert_int_equal(endless.boundary_ns, 38 * second);
	assert_true(schedule_advance(&endless, 43 * second, 501 * second));
	assert_int_equal(schedule_wall_ms(&endless, endless.boundary_ns), 550000);
	assert_true(schedule_advance(&limited, 15 * second, 501 * second));
	assert_int_equal(limited.boundary_ns, 25 * second);
}

static void cpu_lists_read_back(void **state)
{
	AUTO_BUFFER struct buffer text = { 0 }, damaged = { 0 };
	struct cpuset set, again;
	uint64_t seed = 7;

	assert_true(cpuset_parse(span_of(" 0, 2,4 - 6,63-64,8191\r\n"), &set));
	cpuset_format(&set, &text);
	assert_string_equal(buffer_string(&text), "0,2,4-6,63-64,8191");
	for (int round = 0; round < 5000; round++) {
		random_damage(&seed, span_of("0,2,4-6,63-64,100-900,8191"), &damaged);
		if (!cpuset_parse(buffer_span(&damaged), &set))
			continue;
		buffer_clear(&text);
		cpuset_format(&set, &text);
		assert_true(cpuset_parse(buffer_span(&text), &again));
		assert_memory_equal(&set, &again, sizeof(set));
	}
}

static void durations_read_back(void **state)
{
	AUTO_BUFFER struct buffer text = { 0 }, damaged = { 0 };
	uint64_t seed = 8, ns;

	for (int round = 0; round < 5000; round++) {
		uint64_t ms = random_below(&seed, 3600000);

		buffer_clear(&text);
		buffer_add_decimal(&text, ms, round % 2 ? 3 : 0);
		buffer_add(&text, (const char *[]){ "ms", "", " MS", "s" }[round % 4]);
		assert_true(duration_parse(buffer_string(&text), &ns));
		assert_int_equal(ns, ms * NS_PER_MS);
		random_damage(&seed, buffer_span(&text), &damaged);
		if (duration_parse(buffer_string(&damaged), &ns))
			assert_true(ns < 1ULL << 62);
	}
}

static void a_log_cut_anywhere_keeps_just_its_finished_parts(void **state)
{
	AUTO_BUFFER struct buffer text = { 0 };
	AUTO_CLOSE int fd = memfd_create("log", 0);
	struct snapshot snapshot = { 0 };
	const struct run run = { .host = "END 1 00000000" };
	size_t ends[4] = { 0 }, part = 3;
	struct log_tail tail;

	encode_header(&run, &snapshot, &text);
	ends[1] = text.length;
	for (uint64_t i = 2; i < 4; i++) {
		encode_record(&(struct log_entry){ &run, &(struct record){ 0 }, &snapshot,
						   &snapshot, i, 0, 0, .steps = NULL },
			      0, NULL, &text);
		ends[i] = text.length;
		buffer_add_repeated(&snapshot.stat, '\n', 17000);
	}
	assert_int_equal(fd_write_all(fd, buffer_span(&text)), 0);
	for (size_t size = text.length; size; size -= size > 500 && size < 16000 ? 97 : 1) {
		part -= size < ends[part];
		assert_int_equal(ftruncate(fd, (off_t)size), 0);
		assert_true(log_starts_as_ours(fd, false));
		assert_int_equal(log_find_tail(fd, (off_t)size, false, &tail), 0);
		assert_int_equal(tail.start, ends[part]);
		/* A record that lacks only its line end is whole. */
		assert_int_equal(tail.kind == TAIL_KEPT,
				 size == ends[part] || size + 1 == ends[2] || size + 1 == ends[3]);
	}
	snapshot_free(&snapshot);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(counts_are_scaled_by_the_intervals_own_times),
		cmocka_unit_test(an_event_of_one_kind_of_core_is_missing_on_the_other),
		cmocka_unit_test(every_half_written_slot_breaks_its_checksum),
		cmocka_unit_test(the_schedule_follows_a_step_only_on_the_wall_clock),
		cmocka_unit_test(cpu_lists_read_back),
		cmocka_unit_test(durations_read_back),
		cmocka_unit_test(a_log_cut_anywhere_keeps_just_its_finished_parts),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
