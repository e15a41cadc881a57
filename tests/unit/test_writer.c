/* The writer, under faults whose moment a real run cannot choose. */
#include <errno.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "sampler/recorder.h"
#include "sampler/writer/writer.h"
#include "unit.h"

#define HOUR_MS (3600 * 1000UL)

static const struct run run = { .host = "node", .interval_ns = NS_PER_S };
static const struct snapshot snapshot;

static bool truncate_before_next_write, fail_after_foreign_write;

/* Takes the place of the C library's. */
ssize_t write(int fd, const void *buf, size_t n)
{
	if (fail_after_foreign_write) {
		fail_after_foreign_write = false;
		assert_int_equal(syscall(SYS_write, fd, "my note\n", 8), 8);
		errno = ENOSPC;
		return -1;
	}
	if (truncate_before_next_write)
		assert_int_equal(ftruncate(fd, 0), 0);
	truncate_before_next_write = false;
	return syscall(SYS_write, fd, buf, n);
}

static ino_t synced_inode;

int fdatasync(int fildes)
{
	struct stat status;

	assert_int_equal(fstat(fildes, &status), 0);
	synced_inode = status.st_ino;
	return 0;
}

static bool was_synced(const char *path)
{
	struct stat status;

	assert_int_equal(stat(path, &status), 0);
	return synced_inode == status.st_ino;
}

static int enter_new_folder(void **state)
{
	synced_inode = 0;
	*state = xstrdup("/tmp/bpfsample-writer-XXXXXX");
	return mkdtemp(*state) ? chdir(*state) : -1;
}

static int remove_folder(void **state)
{
	AUTO_FREE char *folder = *state;

	unlink("00");
	unlink("01");
	return rmdir(folder);
}

/* Its files are named after the hour: 00, then 01. */
static struct writer *hourly_writer(void)
{
	struct error err;
	struct writer *writer = writer_new("%H", false, &run, &snapshot, 0, &err);

	assert_non_null(writer);
	return writer;
}

static enum write_result write_record(struct writer *writer, uint64_t start_ms, uint64_t end_ms)
{
	const struct record record = { .start_ms = start_ms,
				       .end_ms = end_ms,
				       .elapsed_ns = (end_ms - start_ms) * NS_PER_MS };

	return writer_write(writer, &(struct log_entry){ &run, &record, &snapshot, &snapshot, 1, 0,
							 0, .steps = NULL });
}

static bool log_has(const char *path, const char *part)
{
	AUTO_BUFFER struct buffer text = { 0 };

	assert_int_equal(file_read(path, 1 << 20, &text), 0);
	assert_true(span_starts(buffer_span(&text), "BPFSAMPLE 1\n"));
	return strstr(buffer_string(&text), part);
}

static void a_file_that_takes_no_more_is_left_when_the_name_changes(void **state)
{
	struct writer *writer = hourly_writer();
	FILE *foreign = fopen("00", "w");

	assert_non_null(foreign);
	fputs("my results\n", foreign);
	fclose(foreign);
	assert_int_equal(write_record(writer, 1000, 2000), WRITE_FAILED);
	assert_int_equal(write_record(writer, 1000, HOUR_MS - 1000), WRITE_FAILED);
	assert_int_equal(write_record(writer, 1000, HOUR_MS + 1000), WRITE_DONE);
	assert_true(log_has("01", "\nTIMESTAMP 1\n"));
	writer_free(writer);
}

static void a_log_emptied_just_before_a_write_starts_with_a_header(void **state)
{
	struct writer *writer = hourly_writer();

	truncate_before_next_write = true;
	assert_int_equal(write_record(writer, 1000, 2000), WRITE_DONE);
	assert_false(truncate_before_next_write);
	assert_int_equal(write_record(writer, 2000, 3000), WRITE_DONE);
	assert_true(log_has("00", "\nTIMESTAMP 1\n"));
	assert_true(log_has("00", "\nTIMESTAMP 2\n"));
	writer_free(writer);
}

static void a_failed_write_takes_back_only_its_own_bytes(void **state)
{
	struct writer *writer = hourly_writer();

	fail_after_foreign_write = true;
	assert_int_equal(write_record(writer, 1000, 2000), WRITE_FAILED);
	assert_int_equal(write_record(writer, 1000, 3000), WRITE_DONE);
	assert_true(log_has("00", "\nmy note\nBPFSAMPLE 1\n"));
	writer_free(writer);
}

static void a_file_is_synced_each_minute_and_when_it_is_left(void **state)
{
	struct writer *writer = hourly_writer();

	write_record(writer, HOUR_MS - 30000, HOUR_MS);
	assert_false(was_synced("00"));
	write_record(writer, HOUR_MS, HOUR_MS + 50000);
	assert_true(was_synced("00"));
	write_record(writer, HOUR_MS + 50000, HOUR_MS + 60000);
	assert_true(was_synced("01"));
	writer_free(writer);
}

static enum write_result write_port(struct recorder *recorder, const char *field_name)
{
	const struct schema *schema = run_add_schema(
		&recorder->run, schema_new("port", "p", &(struct field){ .name = field_name }, 1));

	record_clear(&recorder->latest);
	*record_add_values(&recorder->latest, schema, "p", 1) = value_ok(strlen(field_name));
	return recorder_write(recorder, 0);
}

static void a_port_replaced_during_a_gap_has_only_its_new_fields(void **state)
{
	struct recorder recorder = { .writer = hourly_writer() };

	unlink("00");
	mkdir("00", 0700);
	assert_int_equal(write_port(&recorder, "old"), WRITE_FAILED);
	rmdir("00");
	assert_int_equal(write_port(&recorder, "newer"), WRITE_DONE);
	assert_true(log_has("00", "\nPORT p - 1 5\nEND "));
	assert_false(log_has("00", "\nPORT p - 1 3\n"));
	recorder_close(&recorder);
}

#define test_in_folder(test) cmocka_unit_test_setup_teardown(test, enter_new_folder, remove_folder)

int main(void)
{
	const struct CMUnitTest tests[] = {
		test_in_folder(a_file_that_takes_no_more_is_left_when_the_name_changes),
		test_in_folder(a_log_emptied_just_before_a_write_starts_with_a_header),
		test_in_folder(a_failed_write_takes_back_only_its_own_bytes),
		test_in_folder(a_file_is_synced_each_minute_and_when_it_is_left),
		test_in_folder(a_port_replaced_during_a_gap_has_only_its_new_fields),
	};

	setenv("TZ", "UTC0", 1);
	tzset();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
