#include "sampler/sources/ports/worker.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"

#define STACK_BYTES (256 * 1024UL)

struct worker {
	sem_t started;
	sem_t finished;
	atomic_bool ending;
	atomic_int owners; /* the thread and its creator: the last to leave frees this */
	bool busy; /* the creator's alone */
	pthread_t thread;
	void (*job)(void *context);
	void (*release)(void *context);
	void *context;
};

static void leave(struct worker *worker)
{
	if (atomic_fetch_sub(&worker->owners, 1) == 1)
		free(worker);
}

static void *work(void *argument)
{
	struct worker *worker = argument;

	pthread_setname_np(pthread_self(), "bpfsample-port");
	for (;;) {
		if (sem_wait(&worker->started) < 0)
			continue;
		if (worker->ending)
			break;
		worker->job(worker->context);
		sem_post(&worker->finished);
	}
	worker->release(worker->context);
	leave(worker);
	return NULL;
}

/* Signals are for the sampler's own thread, so the new one has them blocked from its start. */
static int start_thread(struct worker *worker)
{
	pthread_attr_t attributes;
	sigset_t all, saved;
	int code;

	sigfillset(&all);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_BYTES);
	pthread_sigmask(SIG_SETMASK, &all, &saved);
	code = pthread_create(&worker->thread, &attributes, work, worker);
	pthread_sigmask(SIG_SETMASK, &saved, NULL);
	pthread_attr_destroy(&attributes);
	return code;
}

struct worker *worker_new(void (*job)(void *context), void (*release)(void *context), void *context,
			  struct error *err)
{
	struct worker *worker = xcalloc(1, sizeof(*worker));
	int code;

	*worker =
		(struct worker){ .owners = 2, .job = job, .release = release, .context = context };
	sem_init(&worker->started, 0, 0);
	sem_init(&worker->finished, 0, 0);
	code = start_thread(worker);
	if (code) {
		error_format(err, "raise the limit on tasks, or pass -P none",
			     "cannot start a thread to read ports: %s", strerror(code));
		free(worker);
		return NULL;
	}
	return worker;
}

void worker_start(struct worker *worker)
{
	worker->busy = true;
	sem_post(&worker->started);
}

bool worker_wait(struct worker *worker, uint64_t deadline_ns)
{
	struct timespec deadline = timespec_of(deadline_ns);

	while (worker->busy) {
		if ((deadline_ns ? sem_clockwait(&worker->finished, CLOCK_MONOTONIC, &deadline) :
				   sem_trywait(&worker->finished)) == 0)
			worker->busy = false;
		else if (errno != EINTR)
			return false;
	}
	return true;
}

bool worker_free(struct worker *worker, uint64_t deadline_ns)
{
	struct timespec deadline = timespec_of(deadline_ns);
	bool ended;

	if (!worker)
		return true;
	worker->ending = true;
	sem_post(&worker->started);
	ended = pthread_clockjoin_np(worker->thread, NULL, CLOCK_MONOTONIC, &deadline) == 0;
	if (!ended)
		pthread_detach(worker->thread);
	leave(worker);
	return ended;
}
