#include "unit.h"

#include "trace/mpi/deadlock_check.h"
#include "trace/mpi/translate.h"

static const char *check_for_deadlock_two(const char *first, const char *second, struct error *err)
{
	const struct span traces[] = { span_of(first), span_of(second) };

	return check_for_deadlock(traces, ARRAY_SIZE(traces), err) < 0 ? err->cause : "ends";
}

static void a_deadlock_check_follows_replays_rules(void **state)
{
	static const char *const cases[][3] = {
		{ "0 send 1 0 65535 6\n0 recv 1 0 65535 6\n",
		  "1 send 0 0 65535 6\n1 recv 0 0 65535 6\n", "ends" },
		{ "0 send 1 0 8192 0\n0 recv 1 0 8192 0\n",
		  "1 send 0 0 8192 0\n1 recv 0 0 8192 0\n",
		  "rank 0: 'send 1 0 8192 0' would never end" },
		{ "0 irecv 1 0 8 6\n0 barrier\n0 wait 1 0 0\n", "1 barrier\n1 send 0 0 8 6\n",
		  "ends" },
		{ "0 irecv 1 0 8 6\n0 wait 1 0 0\n0 barrier\n", "1 barrier\n1 send 0 0 8 6\n",
		  "rank 0: 'wait 1 0 0' would never end" },
		{ "0 send 1 1 8 6\n", "1 recv 0 2 8 6\n",
		  "rank 1: 'recv 0 2 8 6' would never end" },
		{ "0 send 1 0 2 0\n", "1 recv 0 0 15 6\n", "does not fit" },
		{ "0 wait 0 1 0\n", "", "has no request" },
		{ "0 send 2 0 1 6\n", "", "names no rank" },
		{ "0 barrier\n", "1 bcast 1 0 6\n", "different collective" },
	};
	struct error err;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_contains(check_for_deadlock_two(cases[i][0], cases[i][1], &err),
				cases[i][2]);
}

static void what_is_not_known_to_be_local_is_refused(void **state)
{
	assert_null(function_find("Wtime"));
	assert_null(function_find("Type_commit"));
	assert_int_equal(function_find("Type_vector_c")->kind, KIND_NEW_TYPE);
	assert_int_equal(function_find("Comm_create_group")->kind, KIND_FORGET_COMM);
	assert_int_equal(function_find("Alltoallw")->kind, KIND_REFUSED);
	assert_int_equal(function_find("Teleport")->kind, KIND_REFUSED);
}

/* Mostly values that mean something, so that calls find each other's handles. */
static uint32_t random_word(uint64_t *seed)
{
	static const uint32_t words[] = {
		0, 0, 1, 1, 2, MPICH_COMM_WORLD, MPICH_COMM_WORLD, 0x4c000405, -1U, -2U, INT32_MAX
	};

	return words[random_below(seed, ARRAY_SIZE(words))];
}

static void add_random_record(uint64_t *seed, size_t function, struct buffer *records)
{
	struct mpi_record record = { .function = (uint16_t)function };

	for (size_t i = 0; i < MPI_ARGUMENTS_MAX; i++)
		record.arguments[i] = random_word(seed);
	for (size_t i = 0; i < MPI_COPIES_MAX; i++)
		record.copied_bytes += record.lengths[i] = 8 * (uint32_t)random_below(seed, 4);
	buffer_add_span(records, (struct span){ (char *)&record, sizeof(record) });
	for (size_t i = 0; i < record.copied_bytes / sizeof(uint32_t); i++) {
		uint32_t word = random_word(seed);

		buffer_add_span(records, (struct span){ (char *)&word, sizeof(word) });
	}
}

/* --join reads files that anyone may have changed. The sanitizers watch. */
static void arbitrary_records_are_refused_without_harm(void **state)
{
	static const char *const names[] = {
		"Init",
		"Irecv",
		"Isend",
		"Sendrecv",
		"Recv_init",
		"Startall",
		"Waitall",
		"Testsome",
		"Request_free",
		"Alltoallv",
		"Gatherv",
		"Bcast",
		"Comm_split",
		"Cart_create",
		"Comm_free",
		"Comm_rank",
		"Type_size",
		"Type_struct",
		"Type_create_subarray",
	};
	struct function_total functions[ARRAY_SIZE(names)] = { 0 };
	uint64_t seed = 8;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		span_copy(span_of(names[i]), functions[i].name, sizeof(functions[i].name));
		functions[i].total.calls = 1;
	}
	for (int round = 0; round < 300; round++) {
		AUTO_BUFFER struct buffer whole = { 0 }, damaged = { 0 };
		struct recording recording = { .summary = { .world_size = 2,
							    .family = FAMILY_MPICH + round % 2,
							    .function_count = ARRAY_SIZE(names) },
					       .functions = functions };
		struct communicators comms;
		struct error refusal;
		int write_errno;

		for (int i = 0; i < 200; i++)
			add_random_record(&seed, i ? random_below(&seed, ARRAY_SIZE(names)) : 0,
					  &whole);
		random_damage(&seed, buffer_span(&whole), &damaged);
		recording.records = buffer_span(&damaged);
		communicators_init(&comms, 2);
		translate_collect_members(&recording, &comms);
		communicators_settle(&comms);
		assert_int_equal(translate_rank(&recording, &comms, -1, &write_errno, &refusal),
				 -1);
		communicators_free(&comms);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_deadlock_check_follows_replays_rules),
		cmocka_unit_test(what_is_not_known_to_be_local_is_refused),
		cmocka_unit_test(arbitrary_records_are_refused_without_harm),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
