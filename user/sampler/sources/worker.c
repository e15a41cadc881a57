#include "sampler/sources/worker.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/backoff.h"
#include "lib/base/threads.h"

#define RETRY_MAX_NS (60 * NS_PER_S)
/* A shorter delay is as likely our own thread waiting for a CPU, and gets no message. */
#define TIMEOUT_TOLD_AFTER_NS (250 * NS_PER_MS)

struct worker {
	const struct worker_ops *ops;
	char *subject;

	/* Shared, under the lock. */
	pthread_mutex_t lock;
	pthread_cond_t changed;
	bool busy; /* the thread is to read, or to release the context */
	bool ending;
	atomic_int owners; /* the thread and its creator: the last to leave frees the worker */

	/* The thread's while it is busy. */
	void *context;
	enum read_outcome outcome;
	struct error problem;

	/* The creator's. */
	bool requested; /* for the present sample */
	bool timed_out; /* the last reading that was due did not come in time */
	uint64_t collected_ns; /* the last sample with a reading; before that, the worker's start */
	struct backoff backoff;
	struct fault fault;
};

static void leave(struct worker *worker)
{
	if (--worker->owners)
		return;
	pthread_cond_destroy(&worker->changed);
	pthread_mutex_destroy(&worker->lock);
	free(worker->subject);
	free(worker);
}

/* Signals after unlocking, so that the other side does not wake only to wait for the lock. */
static void unlock_and_signal(struct worker *worker)
{
	pthread_mutex_unlock(&worker->lock);
	pthread_cond_signal(&worker->changed);
}

static void *work(void *argument)
{
	struct worker *worker = argument;

	pthread_setname_np(pthread_self(), worker->ops->thread_name);
	for (bool ending = false; !ending;) {
		pthread_mutex_lock(&worker->lock);
		while (!worker->busy)
			pthread_cond_wait(&worker->changed, &worker->lock);
		ending = worker->ending;
		pthread_mutex_unlock(&worker->lock);

		if (ending)
			worker->ops->release(worker->context);
		else
			worker->outcome = worker->ops->read(worker->context, &worker->problem);

		pthread_mutex_lock(&worker->lock);
		/* If the end was asked for during a reading, the release is still to do. */
		worker->busy = worker->ending && !ending;
		unlock_and_signal(worker);
	}
	leave(worker);
	return NULL;
}

struct worker *worker_new(const struct worker_ops *ops, void *context, const char *subject,
			  struct error *err)
{
	struct worker *worker = xcalloc(1, sizeof(*worker));

	*worker = (struct worker){ .ops = ops,
				   .subject = xstrdup(subject),
				   .busy = true,
				   .owners = 2,
				   .context = context,
				   .collected_ns = monotonic_ns() };
	pthread_mutex_init(&worker->lock, NULL);
	cond_init_monotonic(&worker->changed);
	if (thread_start_detached(work, worker) == 0)
		return worker;
	error_format(err, "raise the limit on tasks", "cannot start a thread to read %s: %s",
		     subject, strerror(errno));
	ops->release(context);
	worker->owners = 1;
	leave(worker);
	return NULL;
}

static bool becomes_idle(struct worker *worker, uint64_t deadline_ns)
{
	struct timespec deadline = timespec_of(deadline_ns);

	LOCK_BLOCK(&worker->lock);
	while (worker->busy && deadline_ns)
		if (pthread_cond_timedwait(&worker->changed, &worker->lock, &deadline) != 0)
			break;
	return !worker->busy;
}

static void wake(struct worker *worker, bool ending)
{
	pthread_mutex_lock(&worker->lock);
	worker->busy = true;
	worker->ending = ending;
	unlock_and_signal(worker);
}

static void exit_at_once(int status, void *unused)
{
	fflush(NULL);
	_exit(status);
}

/* A library's exit handler could wait for the dead device, or free what the thread still uses. */
static void skip_exit_handlers(void)
{
	static bool registered;

	if (!registered)
		registered = on_exit(exit_at_once, NULL) == 0;
}

void worker_free(struct worker *worker, uint64_t deadline_ns)
{
	if (!worker)
		return;
	wake(worker, true);
	if (worker->timed_out || (deadline_ns && !becomes_idle(worker, deadline_ns)))
		skip_exit_handlers();
	leave(worker);
}

bool worker_wait(struct worker *worker, uint64_t deadline_ns)
{
	worker->timed_out = !becomes_idle(worker, deadline_ns);
	return !worker->timed_out;
}

void worker_request(struct worker *worker, const struct sampling *sample)
{
	/* A late reading is overwritten: nobody knows at what moment it was true. */
	worker->requested = backoff_due(&worker->backoff, sample->now_ns) &&
			    becomes_idle(worker, 0);
	if (worker->requested)
		wake(worker, false);
}

void fault_tell(struct fault *fault, const char *subject, enum read_outcome outcome,
		const struct error *problem)
{
	struct error message;

	if (outcome == fault->outcome)
		return;
	fault->outcome = outcome;
	if (outcome == READ_COMPLETE) {
		notice("%s is read again", subject);
		return;
	}
	message = fault->problem = *problem;
	error_prefix(&message, "%s values of %s are missing",
		     outcome == READ_FAILED ? "the" : "some", subject);
	error_print(&message);
}

static struct error timeout_problem(const struct worker *worker)
{
	struct error problem;

	error_format(&problem, worker->ops->timeout_cure, "it does not answer in time");
	return problem;
}

enum state worker_collect(struct worker *worker, const struct sampling *sample)
{
	if (worker->requested && worker_wait(worker, sample->deadline_ns)) {
		fault_tell(&worker->fault, worker->subject, worker->outcome, &worker->problem);
		if (worker->outcome != READ_FAILED) {
			bool after_gap = worker->collected_ns != sample->previous_ns;

			worker->backoff = (struct backoff){ 0 };
			worker->collected_ns = sample->now_ns;
			return after_gap ? STATE_PARTIAL : STATE_OK;
		}
	}
	/* No request and no fault means that the trial reading is still under way. */
	if (!worker->requested && !backoff_is_failing(&worker->backoff))
		worker->timed_out = true;
	if (worker->requested || !backoff_is_failing(&worker->backoff))
		backoff_fail(&worker->backoff, sample->now_ns, 0, RETRY_MAX_NS);
	if (worker->timed_out && sample->now_ns >= worker->collected_ns + TIMEOUT_TOLD_AFTER_NS) {
		struct error problem = timeout_problem(worker);

		fault_tell(&worker->fault, worker->subject, READ_FAILED, &problem);
	}
	return STATE_MISSING;
}

void worker_check(const struct worker *worker, const char *finding, struct checklist *list)
{
	struct error problem = worker->timed_out ? timeout_problem(worker) : worker->fault.problem;

	if (backoff_is_failing(&worker->backoff))
		list->add(list, worker->subject, "not read", &problem);
	else
		list->add(list, worker->subject, finding,
			  worker->fault.outcome == READ_COMPLETE ? NULL : &problem);
}
