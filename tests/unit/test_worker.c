/* The worker, on a source that reads a socket: it blocks until the test writes an outcome. */
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "sampler/sources/worker.h"
#include "unit.h"

#define PATIENCE_NS (60 * NS_PER_S)

struct rig {
	int fd; /* its other end is the worker's context */
	struct worker *worker;
	struct sampling sample;
};

static enum read_outcome read_outcome(void *fd, struct error *problem)
{
	char outcome;

	error_format(problem, NULL, "the test says so");
	return read(*(int *)fd, &outcome, 1) == 1 ? (enum read_outcome)outcome : READ_FAILED;
}

static void release(void *fd)
{
	close(*(int *)fd);
	free(fd);
}

static const struct worker_ops ops = { "test", "answer", read_outcome, release };

static void answer(struct rig *rig, enum read_outcome outcome)
{
	assert_int_equal(write(rig->fd, &(char){ (char)outcome }, 1), 1);
}

static void rig_open(struct rig *rig)
{
	int fds[2], *context = xcalloc(1, sizeof(int));
	struct error err;

	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, fds), 0);
	*context = fds[1];
	*rig = (struct rig){ .fd = fds[0],
			     .worker = worker_new(&ops, context, "the socket", &err) };
	assert_non_null(rig->worker);
	rig->sample.now_ns = monotonic_ns();
}

static void finish_reading(struct rig *rig)
{
	answer(rig, READ_COMPLETE);
	assert_true(worker_wait(rig->worker, monotonic_ns() + PATIENCE_NS));
}

/* A sample one made-up second after the last, which really waits for up to `wait_ns`. */
static enum state take_sample(struct rig *rig, uint64_t wait_ns)
{
	rig->sample.previous_ns = rig->sample.now_ns;
	rig->sample.now_ns += NS_PER_S;
	rig->sample.deadline_ns = monotonic_ns() + wait_ns;
	worker_request(rig->worker, &rig->sample);
	return worker_collect(rig->worker, &rig->sample);
}

static enum state answered_sample(struct rig *rig, enum read_outcome outcome)
{
	answer(rig, outcome);
	return take_sample(rig, PATIENCE_NS);
}

/* Waits until the thread has closed its end. */
static void await_release(struct rig *rig)
{
	struct pollfd end = { rig->fd, POLLRDHUP, 0 };

	assert_int_equal(poll(&end, 1, PATIENCE_NS / NS_PER_MS), 1);
	close(rig->fd);
}

static void a_late_reading_is_dropped_and_the_next_is_partial(void **state)
{
	struct rig rig;

	rig_open(&rig);
	assert_int_equal(take_sample(&rig, NS_PER_MS), STATE_MISSING);
	finish_reading(&rig);
	assert_int_equal(answered_sample(&rig, READ_COMPLETE), STATE_PARTIAL);
	assert_int_equal(answered_sample(&rig, READ_INCOMPLETE), STATE_OK);

	assert_int_equal(take_sample(&rig, NS_PER_MS), STATE_MISSING);
	assert_int_equal(take_sample(&rig, PATIENCE_NS), STATE_MISSING);
	finish_reading(&rig);
	/* The late reading was complete; this sample must get its own. */
	assert_int_equal(answered_sample(&rig, READ_FAILED), STATE_MISSING);
	assert_int_equal(answered_sample(&rig, READ_COMPLETE), STATE_PARTIAL);
	assert_int_equal(answered_sample(&rig, READ_COMPLETE), STATE_OK);
	worker_free(rig.worker, monotonic_ns() + PATIENCE_NS);
	await_release(&rig);
}

static void a_lasting_fault_is_retried_once_a_minute(void **state)
{
	size_t samples = 0;
	struct rig rig;

	rig_open(&rig);
	finish_reading(&rig);
	for (int i = 0; i < 20; i++)
		answer(&rig, READ_FAILED);
	answer(&rig, READ_COMPLETE);
	while (take_sample(&rig, PATIENCE_NS) == STATE_MISSING)
		samples++;
	/* Tries come at 0, 1, 2, 3, 5, 8, 12, 18, 27, 41, 62, 93 and 140 s, then every 60 s. */
	assert_int_equal(samples, 140 + 8 * 60);
	worker_free(rig.worker, monotonic_ns() + PATIENCE_NS);
	await_release(&rig);
}

static void a_blocked_thread_releases_its_context_later(void **state)
{
	struct rig rig;

	rig_open(&rig);
	finish_reading(&rig);
	worker_request(rig.worker, &rig.sample);
	worker_free(rig.worker, 0);
	/* The thread may have seen the end before it began to read. */
	shutdown(rig.fd, SHUT_WR);
	await_release(&rig);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_late_reading_is_dropped_and_the_next_is_partial),
		cmocka_unit_test(a_lasting_fault_is_retried_once_a_minute),
		cmocka_unit_test(a_blocked_thread_releases_its_context_later),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
