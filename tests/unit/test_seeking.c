/* What the writer promises to readers that seek. */
#include "unit.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/log/job_index.h"
#include "lib/log/seek.h"
#include "lib/model/job.h"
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

		assert_int_equal(writer_write(writer, &(struct log_entry){ &run, &rec, &none, &none,
									   i, .steps = NULL }),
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

#define JOBS 60

struct job_bytes {
	uint64_t first_record, last_record;
	uint64_t start, end; /* of the writes that have it */
	char id[32];
};

static void fail_once(struct writer *writer, const struct log_entry *entry, uint64_t size)
{
	struct rlimit before;

	signal(SIGXFSZ, SIG_IGN);
	getrlimit(RLIMIT_FSIZE, &before);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ size, before.rlim_max });
	assert_int_equal(writer_write(writer, entry), WRITE_FAILED);
	setrlimit(RLIMIT_FSIZE, &before);
}

static void write_jobs(const char *path, int fd, struct job_bytes *jobs)
{
	struct run run = { .host = "a", .interval_ns = NS_PER_S / 2 };
	const struct schema *schema = run_add_schema(
		&run, schema_new(JOB_SCOPE, NULL, &(struct field){ .name = "n" }, 1));
	struct snapshot none = { 0 };
	struct record rec = { 0 };
	struct error err;
	struct writer *writer = writer_new(path, false, &run, &none, START_MS, &err);

	assert_non_null(writer);
	for (uint64_t i = 1; i <= 2 * RECORDS; i++) {
		struct log_entry entry = { &run,
					   &rec,
					   &none,
					   &none,
					   i,
					   .start_ns = i * run.interval_ns,
					   .run_start_ns = 1 };
		uint64_t size = (uint64_t)lseek(fd, 0, SEEK_END);

		record_clear(&rec);
		rec.start_ms = START_MS + 500 * i;
		rec.end_ms = rec.start_ms + 500;
		rec.elapsed_ns = run.interval_ns;
		for (struct job_bytes *job = jobs; job < jobs + JOBS; job++)
			if (job->first_record <= i && i <= job->last_record)
				*record_add_values(&rec, schema, job->id, 1) = value_ok(i);
		if (i == STEPPED_RECORD)
			fail_once(writer, &entry, size);
		assert_int_equal(writer_write(writer, &entry), WRITE_DONE);
		for (struct job_bytes *job = jobs; job < jobs + JOBS; job++) {
			job->start = i == job->first_record ? size : job->start;
			job->end = i == job->last_record ? (uint64_t)lseek(fd, 0, SEEK_END) :
							   job->end;
		}
	}
	writer_free(writer);
	record_free(&rec);
	run_clear(&run);
}

static void check_jobs_are_found(const char *suffix)
{
	unsigned short seed[3] = { 1, 2, 3 };
	struct job_bytes jobs[JOBS] = { 0 };
	unsigned shift = suffix[0] ? GUNZIP_MEMBER_SHIFT : 0;
	char path[64];
	AUTO_CLOSE int fd = -1;
	struct log_index index;
	uint64_t size;

	snprintf(path, sizeof(path), "/tmp/test_seeking.XXXXXX%s", suffix);
	fd = mkstemps(path, (int)strlen(suffix));
	for (int i = 0; i < JOBS; i++) {
		jobs[i].first_record = 1 + (uint64_t)nrand48(seed) % (2 * RECORDS - 40);
		jobs[i].last_record = jobs[i].first_record + (uint64_t)nrand48(seed) % 40;
		snprintf(jobs[i].id, sizeof(jobs[i].id), i % 2 ? "%d" : "%d a.service/2", i);
	}
	write_jobs(path, fd, jobs);
	unlink(path);
	size = (uint64_t)lseek(fd, 0, SEEK_END);
	index = log_index(fd, size, shift);
	assert_int_equal(index.count, 1);
	for (const struct job_bytes *job = jobs; job < jobs + JOBS; job++) {
		struct log_range range =
			log_find_job(fd, shift, index.stretches, job->id, 0, UINT64_MAX);
		uint64_t start = range.position >> shift, end = range.end_position >> shift;

		assert_true(start <= job->start && job->end <= end);
		assert_true((end < size ? end : size) - start < size / 5);
	}
	free(index.stretches);
}

static void test_each_job_is_found_also_after_a_failed_write(void **state)
{
	check_jobs_are_found("");
	check_jobs_are_found(".gz");
}

static void test_any_index_line_gives_times_within_the_log(void **state)
{
	static const char *const pieces[] = { " ", " 7,", ",", "7",
					      "0", "30",  "x", "18446744073709551615" };
	unsigned short seed[3] = { 4, 5, 6 };
	size_t found = 0;

	for (int round = 0; round < 20000; round++) {
		AUTO_BUFFER struct buffer line = { 0 };
		struct job_times job = { .number = 7, .first_ms = UINT64_MAX };
		struct index_place back;

		buffer_add(&line, JOB_INDEX_START "1 2 3");
		for (long i = nrand48(seed) % 7; i; i--)
			buffer_add(&line, pieces[nrand48(seed) % 8]);
		if (job_index_decode(buffer_span(&line), START_MS, &back, &job) && job.last_ms) {
			assert_true(job.first_ms <= job.last_ms && job.last_ms <= START_MS);
			found++;
		}
	}
	assert_true(found);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_step_back_that_is_soon_undone_is_not_skipped),
		cmocka_unit_test(test_each_job_is_found_also_after_a_failed_write),
		cmocka_unit_test(test_any_index_line_gives_times_within_the_log),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
