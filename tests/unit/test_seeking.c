/* What the writer promises to readers that seek. */
#include "unit.h"

#include <stdlib.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/log/seek.h"
#include "sampler/writer/writer.h"

#define START_MS 1700000000000
#define RECORDS 1000
#define STEPPED_RECORD 700

static void test_a_step_back_that_is_soon_undone_is_not_skipped(void **state)
{
	char path[] = "/tmp/test_seeking.XXXXXX";
	AUTO_CLOSE int fd = mkstemp(path);
	struct run run = { .host = "a", .interval_ns = NS_PER_S };
	struct snapshot none = { 0 };
	struct error err;
	struct writer *writer = writer_new(path, false, &run, &none, START_MS, &err);
	struct log_index index;
	bool is_found = false;
	uint64_t stepped_offset = 0;

	assert_non_null(writer);
	for (uint64_t i = 1; i <= RECORDS; i++) {
		uint64_t start_ms = START_MS + 1000 * (i == STEPPED_RECORD ? 5 : i);
		struct record rec = { .start_ms = start_ms,
				      .end_ms = start_ms + 1000,
				      .elapsed_ns = NS_PER_S };

		assert_int_equal(writer_write(writer,
					      &(struct log_entry){ &run, &rec, &none, &none, i, 0,
								   0, .steps = NULL }),
				 WRITE_DONE);
		if (i == STEPPED_RECORD)
			stepped_offset = (uint64_t)lseek(fd, 0, SEEK_END) - 1;
	}
	writer_free(writer);
	unlink(path);
	index = log_index(fd, (uint64_t)lseek(fd, 0, SEEK_END), false);
	assert_int_equal(index.count, 2);
	for (size_t i = 0; i < index.count; i++) {
		struct log_range range =
			log_find_times(fd, false, &index.stretches[i], START_MS, START_MS + 10000);

		assert_true(range.end_position < index.stretches[i].last.position);
		is_found |= range.position <= stepped_offset && stepped_offset < range.end_position;
	}
	assert_true(is_found);
	free(index.stretches);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_step_back_that_is_soon_undone_is_not_skipped),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
