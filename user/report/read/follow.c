/*
 * --follow. Files are known by inode, so one that is renamed is read to its end. The paths are
 * polled: inotify would not see what other nodes write to a shared file system.
 */
#include <signal.h>
#include <sys/param.h>

#include "lib/base/clock.h"
#include "report/read/reading.h"

#define POLL_MIN_NS (200 * NS_PER_MS)
#define POLL_MAX_NS (10 * NS_PER_S)
/* Sleep this many times as long as a round took, so that large folders cost little. */
#define REST_FACTOR 20
/* A file that has not changed for this long, and so many intervals, may be finished. */
#define IDLE_NS (60 * NS_PER_S)
#define IDLE_INTERVALS 3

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

/*
 * A second sampler's records wait in their file until the first has stopped. So the first holds
 * the time that they share, as it does when the files are read at once.
 */
static bool must_wait(struct feed *feed, const struct stretch *stretch)
{
	const struct reading *reading = stretch->file->reading;

	if (stretch->is_done && reading->run)
		return host_timeline_is_held(reading->timeline, reading->run->boot_id,
					     reading->run_start_ns);
	return host_timeline_is_held(feed_timeline(feed, stretch->file, stretch_host(stretch)),
				     stretch->log.boot_id, stretch->log.first.frame.run_start_ns);
}

/* A file that was closed is read again if it changes; what it repeats is then dropped. */
static void go_on(const struct stretch *stretch, bool is_superseded)
{
	struct planned_file *file = stretch->file;
	uint64_t offset = file->reading->input.lines.read_offset, now_ns = clock_ns(CLOCK_REALTIME);

	if (!reading_go_on(file->reading)) {
		reading_close(file);
		file->size_at_look = UINT64_MAX;
	} else if (file->reading->input.lines.read_offset != offset) {
		file->changed_ns = now_ns;
	} else if ((is_superseded || !file->is_present) &&
		   now_ns > file->changed_ns + IDLE_NS +
				    IDLE_INTERVALS * stretch->log.interval_ms * NS_PER_MS) {
		reading_close(file);
		file->size_at_look = offset;
	}
}

static void read_round(struct feed *feed, const struct plan *plan, bool may_wait)
{
	const struct sink *sink = &feed->stream->sink;

	for (size_t i = 0; i < plan->count; i++) {
		struct stretch *stretch = plan->order[i];
		struct planned_file *file = stretch->file;
		bool is_open_end = stretch->log.end_position == LOG_POSITION_END;

		if (!stretch->is_done) {
			if (file->is_pipe || !file->size ||
			    plan_find_output(plan, feed->stream->output_path) == file ||
			    (file->is_foreign && (feed->has_caught_up || !file->is_named)))
				stretch->is_done = true;
			else if (!may_wait || !must_wait(feed, stretch))
				feed_read_stretch(feed, stretch);
		}
		if (stretch->is_done && is_open_end && file->reading &&
		    file->reading->next_position == LOG_POSITION_END &&
		    !(may_wait && must_wait(feed, stretch)))
			go_on(stretch, !plan_ends_host(plan, i));
	}
	if (sink->pause)
		sink->pause(sink->context);
}

void follow(struct feed *feed, struct plan *plan)
{
	uint64_t rest_ns = POLL_MIN_NS;

	/* Until the signals are caught they end the program, so no counts of half a log are shown.
	 */
	feed->is_growing = true;
	read_round(feed, plan, false);
	catch_signals();
	progress_end(&feed->progress);
	feed->has_caught_up = plan->is_quiet = true;
	/* It takes two last rounds to notice that a file was rewritten, and to read it. */
	for (int last_rounds = 0; last_rounds < 2;) {
		struct timespec rest = timespec_of(rest_ns);
		uint64_t start_ns;

		if (!is_interrupted)
			nanosleep(&rest, NULL);
		last_rounds += is_interrupted;
		start_ns = monotonic_ns();
		plan_scan(plan);
		read_round(feed, plan, !last_rounds);
		rest_ns = MIN(MAX((monotonic_ns() - start_ns) * REST_FACTOR, POLL_MIN_NS),
			      POLL_MAX_NS);
	}
	for (size_t i = 0; i < plan->files.count; i++)
		reading_close(plan_file(plan, i));
}
