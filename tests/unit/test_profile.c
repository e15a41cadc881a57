/* The names of the profile's rows, the kinds of binaries, and the folding of rows. */
#include "unit.h"

#include "lib/model/profile.h"
#include "sampler/sources/profile/rows.h"

#define ROWS 3000

static struct span random_text(uint64_t *seed, char *text, size_t length, const char *letters)
{
	for (size_t i = 0; i < length; i++)
		text[i] = letters[random_below(seed, strlen(letters))];
	return (struct span){ text, length };
}

static void a_name_gives_its_parts_back(void **state)
{
	uint64_t seed = 1;

	for (int round = 0; round < 2000; round++) {
		char job[NAME_MAX_BYTES], process[15], binary[63], name[NAME_MAX_BYTES + 1];
		struct profile_name given, got;
		AUTO_BUFFER struct buffer damaged = { 0 };

		given.job = random_text(&seed, job, 1 + random_below(&seed, sizeof(job)), "a1 .[");
		given.process = random_text(&seed, process, random_below(&seed, 16), "a1/ \n");
		given.binary = random_text(&seed, binary, random_below(&seed, 64), "a1 .[\\*");
		given.pid = random_below(&seed, 1 << 22);
		if (round % 5 == 0)
			given.job = span_of("/other");
		profile_name_format(&given, name);
		assert_true(profile_name_parse(name, &got));
		if (strlen(name) == NAME_MAX_BYTES)
			given.job.length = got.job.length;
		assert_true(span_equals(got.job, given.job) && got.pid == given.pid);
		assert_true(span_equals(got.process, given.process));
		assert_true(span_equals(got.binary, given.binary));
		random_damage(&seed, span_of(name), &damaged);
		if (profile_name_parse(buffer_string(&damaged), &got))
			assert_int_equal(binary_kind_of(got.binary), BINARY_OTHER);
	}
}

static void other_names_are_refused(void **state)
{
	static const char *const names[] = { "", "/", "4711", "4711/a.out", "1/2/b", "1/a/x/b" };
	struct profile_name parts;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		assert_false(profile_name_parse(names[i], &parts));
}

static void libraries_have_their_kinds(void **state)
{
	static const char *const names[] = {
		[BINARY_OTHER] = "lmp libc.so.6 libmount.so.1 libmpfr.so.6 libmpir.so.23 [vdso] "
				 "[anon] ?kernel] k libomptarget.so mca_tool libuchardet.so.0",
		[BINARY_MPI] = "libmpi.so.40.30.4 libopen-pal.so.40.30.2 mca_btl_vader.so "
			       "libmpich.so.12.2.2 libucp.so.0.0.0 libuct_ib.so.0.0.0 "
			       "libfabric.so.1 libmpi_gnu_91.so.12 libmlx5.so.1 libpsm2.so.2",
		[BINARY_OPENMP] =
			"libgomp.so.1.0.0 libgomp-a34b3233.so.1.0.0 libomp.so.5 libiomp5.so",
		[BINARY_MATHS] =
			"libm.so.6 libm-2.28.so libopenblasp-r0.3.21.so libmkl_avx512.so.2",
		[BINARY_KERNEL] = PROFILE_KERNEL,
		[BINARY_UNKNOWN] = PROFILE_UNKNOWN " " PROFILE_REST,
	};

	for (size_t kind = 0; kind < ARRAY_SIZE(names); kind++)
		for (struct span rest = span_of(names[kind]), name;
		     (name = span_take_word(&rest)).length;)
			if (binary_kind_of(name) != kind)
				fail_msg("%.*s is not of kind %zu", SPAN_ARG(name), kind);
}

static void folded_rows_are_bounded_and_add_up(void **state)
{
	static const char *const jobs[] = { "0", "1", "2" };
	static struct profile_row rows[ROWS];
	uint64_t seed = 2;

	for (int round = 0; round < 60; round++) {
		const struct profile_limits limits = { random_below(&seed, 300),
						       random_below(&seed, 30) };
		uint64_t by_job[ARRAY_SIZE(jobs)] = { 0 }, by_pid[ROWS] = { 0 }, kept[ROWS] = { 0 };
		uint64_t pids = 1 + random_below(&seed, ROWS), files = 1 + random_below(&seed, 400);
		size_t count = random_below(&seed, ROWS), of_processes = 0;
		uint32_t busiest = 0;

		for (size_t i = 0; i < count; i++) {
			uint32_t pid = (uint32_t)random_below(&seed, pids);

			rows[i] = (struct profile_row){ jobs[pid % 3],
							{ .pid = pid, .place = IN_FILE },
							1 + random_below(&seed, 20),
							0 };
			sprintf(rows[i].key.file, "lib%d", (int)random_below(&seed, files));
			by_job[pid % 3] += rows[i].samples;
			by_pid[pid] += pid ? rows[i].samples : 0;
			busiest = by_pid[pid] > by_pid[busiest] ? pid : busiest;
		}
		count = profile_rows_fold(rows, count, limits);
		for (size_t i = 0; i < count; i++) {
			by_job[rows[i].job[0] - '0'] -= rows[i].samples;
			kept[rows[i].key.pid] += rows[i].samples;
			of_processes += rows[i].key.pid != 0;
			assert_true(!i || rows[i].job != rows[i - 1].job ||
				    memcmp(&rows[i].key, &rows[i - 1].key, sizeof(rows->key)) != 0);
		}
		assert_true(of_processes <= limits.process_rows);
		assert_true(count - of_processes <= PROFILE_SHARED_ROWS_MAX + ARRAY_SIZE(jobs));
		assert_true(!by_job[0] && !by_job[1] && !by_job[2]);
		for (size_t pid = 1; pid < ROWS; pid++)
			assert_true(!kept[pid] || (kept[pid] == by_pid[pid] &&
						   kept[pid] >= limits.least_samples));
		if (files * 2 <= limits.process_rows && by_pid[busiest] > limits.least_samples)
			assert_int_equal(kept[busiest], by_pid[busiest]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_name_gives_its_parts_back),
		cmocka_unit_test(other_names_are_refused),
		cmocka_unit_test(libraries_have_their_kinds),
		cmocka_unit_test(folded_rows_are_bounded_and_add_up),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
