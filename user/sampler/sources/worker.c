#include "sampler/sources/worker.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/backoff.h"

#define STACK_BYTES (256 * 1024UL)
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
	int owners; /* the thread and its creator: the last to leave frees the worker */

	/* The thread's while it is busy. */
	void *context;
	enum read_outcome outcome;
	struct error problem;

	/* The creator's. */
	bool requested; /* for the present sample */
	bool timed_out; /* the last reading that was due did not come in time */
	uint64_t collected_ns; /* the last sample with a reading; before that, the worker's start */
	struct backoff backoff;
	enum read_outcome told; /* what the user last heard */
	struct error told_problem;
};

static void destroy(struct worker *worker)
{
	pthread_cond_destroy(&worker->changed);
	pthread_mutex_destroy(&worker->lock);
	free(worker->subject);
	free(worker);
}

static void leave(struct worker *worker)
{
	bool last;

	pthread_mutex_lock(&worker->lock);
	last = --worker->owners == 0;
	pthread_mutex_unlock(&worker->lock);
	if (last)
		destroy(worker);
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

/* Signals are for the sampler's own thread, so the new one has them blocked from its start. */
static int start_thread(struct worker *worker)
{
	pthread_attr_t attributes;
	sigset_t all, saved;
	pthread_t thread;
	int code;

	sigfillset(&all);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_BYTES);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	pthread_sigmask(SIG_SETMASK, &all, &saved);
	code = pthread_create(&thread, &attributes, work, worker);
	pthread_sigmask(SIG_SETMASK, &saved, NULL);
	pthread_attr_destroy(&attributes);
	return code;
}

struct worker *worker_new(const struct worker_ops *ops, void *context, const char *subject,
			  struct error *err)
{
	struct worker *worker = xcalloc(1, sizeof(*worker));
	pthread_condattr_t monotonic;
	int code;

	*worker = (struct worker){ .ops = ops,
				   .subject = xstrdup(subject),
				   .busy = true,
				   .owners = 2,
				   .context = context,
				   .collected_ns = monotonic_ns() };
	pthread_mutex_init(&worker->lock, NULL);
	pthread_condattr_init(&monotonic);
	pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
	pthread_cond_init(&worker->changed, &monotonic);
	pthread_condattr_destroy(&monotonic);
	code = start_thread(worker);
	if (!code)
		return worker;
	error_format(err, "raise the limit on tasks", "cannot start a thread to read %s: %s",
		     subject, strerror(code));
	ops->release(context);
	destroy(worker);
	return NULL;
}

static bool becomes_idle(struct worker *worker, uint64_t deadline_ns)
{
	struct timespec deadline = timespec_of(deadline_ns);
	bool idle;

	pthread_mutex_lock(&worker->lock);
	while (worker->busy && deadline_ns)
		if (pthread_cond_timedwait(&worker->changed, &worker->lock, &deadline) != 0)
			break;
	idle = !worker->busy;
	pthread_mutex_unlock(&worker->lock);
	return idle;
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

static void tell(struct worker *worker, enum read_outcome outcome, const struct error *problem)
{
	struct error message;

	if (outcome == worker->told)
		return;
	worker->told = outcome;
	if (outcome == READ_COMPLETE) {
		notice("%s is read again", worker->subject);
		return;
	}
	message = worker->told_problem = *problem;
	error_prefix(&message, "%s values of %s are missing",
		     outcome == READ_FAILED ? "the" : "some", worker->subject);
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
		tell(worker, worker->outcome, &worker->problem);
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

		tell(worker, READ_FAILED, &problem);
	}
	return STATE_MISSING;
}

void worker_check(const struct worker *worker, const char *finding, struct checklist *list)
{
	struct error problem = worker->timed_out ? timeout_problem(worker) : worker->told_problem;

	if (backoff_is_failing(&worker->backoff))
		list->add(list, worker->subject, "not read", &problem);
	else
		list->add(list, worker->subject, finding,
			  worker->told == READ_COMPLETE ? NULL : &problem);
}
