/*
 * --follow. Files are known by inode, so one that is renamed is read to its end. The paths are
 * polled: inotify would not see what other nodes write to a shared file system.
 */
#include <signal.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "report/read/reading.h"

#define POLL_MIN_NS (200 * NS_PER_MS)
#define POLL_MAX_NS (10 * NS_PER_S)
/* Sleep this many times as long as a round took, so that large folders cost little. */
#define REST_FACTOR 20
#define SPARE_DESCRIPTORS 32
#define SUPERSEDED_INTERVALS 3

struct follower {
	struct feed *feed;
	struct plan *plan;
	/* A file with a higher descriptor is opened again by its path for each round. */
	int kept_fd_max;
};

static volatile sig_atomic_t is_interrupted;

static void interrupt(int signal_number)
{
	is_interrupted = 1;
}

static void catch_signals(void)
{
	struct sigaction action = { .sa_handler = interrupt, .sa_flags = SA_RESETHAND };

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
}

static void read_last_bytes(const struct reading *reading, char *bytes)
{
	const struct lines *lines = &reading->input.lines;
	size_t size = sizeof(reading->last_bytes);
	size_t count = lines->read_offset < size ? lines->read_offset : size;

	if (pread(lines->fd, bytes, count, (off_t)(lines->read_offset - count)) != (ssize_t)count)
		memset(bytes, 0, size);
}

/* False if the file is gone, or is no longer what was read. */
static bool resume(struct reading *reading)
{
	struct lines *lines = &reading->input.lines;
	char bytes[sizeof(reading->last_bytes)] = "";

	if (lines->fd < 0 && reading->file->is_present) {
		lines->fd = planned_file_open(reading->file);
		lseek(lines->fd, (off_t)lines->read_offset, SEEK_SET);
	}
	read_last_bytes(reading, bytes);
	return lines->fd >= 0 && memcmp(bytes, reading->last_bytes, sizeof(bytes)) == 0;
}

static void release(struct planned_file *file)
{
	reading_close(file->reading);
	file->reading = NULL;
}

/* A file that is done with is read again if it grows; what it repeats is then dropped. */
static void release_if_done(struct planned_file *file)
{
	const struct reading *reading = file->reading;

	if (!reading)
		return;
	if (reading->mark ? reading->mark->end_ms >
				    reading->end_ms + SUPERSEDED_INTERVALS * reading->interval_ms :
			    !file->is_present)
		release(file);
}

static bool is_own_output(const struct follower *follower, const struct planned_file *file)
{
	const char *path = follower->feed->stream->output_path;
	struct stat status;

	return (path ? stat(path, &status) : fstat(STDOUT_FILENO, &status)) == 0 &&
	       plan_find(follower->plan, &status) == file;
}

static void visit(const struct follower *follower, struct planned_file *file)
{
	if (file->reading && !resume(file->reading)) {
		release(file);
		file->size_read = 0;
	}
	if (!file->reading && file->is_present && file->size && file->size != file->size_read &&
	    !file->is_pipe && !is_own_output(follower, file) &&
	    (!file->is_foreign || (file->is_named && !follower->feed->has_caught_up)))
		file->reading = reading_open(follower->feed, file, true);
	file->size_read = file->size;
	if (!file->reading)
		return;
	reading_advance(file->reading);
	read_last_bytes(file->reading, file->reading->last_bytes);
	if (file->reading->input.lines.fd > follower->kept_fd_max)
		fd_close(&file->reading->input.lines.fd);
}

static void read_events(const struct follower *follower)
{
	const struct sink *sink = &follower->feed->sink;
	struct plan *plan = follower->plan;

	for (size_t i = 0; i < plan->files.count; i++) {
		visit(follower, plan_file(plan, i));
		follower->feed->done_bytes += plan_file(plan, i)->size;
		release_if_done(plan_file(plan, i));
		if (i)
			release_if_done(plan_file(plan, i - 1));
	}
	plan_drop_absent(plan);
	if (sink->pause)
		sink->pause(sink->context);
}

void follow(struct feed *feed, struct plan *plan)
{
	struct follower follower = { feed, plan, (int)sysconf(_SC_OPEN_MAX) - SPARE_DESCRIPTORS };
	uint64_t rest_ns = POLL_MIN_NS;

	/* Until here a signal just ends the program, so that no counts from half a log are shown.
	 */
	read_events(&follower);
	catch_signals();
	progress_end(&feed->progress);
	feed->has_caught_up = plan->is_quiet = true;
	for (bool is_last = false; !is_last;) {
		struct timespec rest = timespec_of(rest_ns);
		uint64_t start_ns;

		if (!is_interrupted)
			nanosleep(&rest, NULL);
		is_last = is_interrupted;
		start_ns = monotonic_ns();
		plan_scan(plan);
		read_events(&follower);
		rest_ns = (monotonic_ns() - start_ns) * REST_FACTOR;
		rest_ns = rest_ns < POLL_MIN_NS ? POLL_MIN_NS :
			  rest_ns > POLL_MAX_NS ? POLL_MAX_NS :
						  rest_ns;
	}
	for (size_t i = 0; i < plan->files.count; i++)
		release(plan_file(plan, i));
}
