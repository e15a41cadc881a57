#include "lib/base/threads.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/param.h>
#include <unistd.h>

#define DESCRIPTORS_EACH 8
#define CPU_SETS 8
#define SMALL_STACK_BYTES (256 * 1024UL)

struct loop {
	void (*run)(void *context, size_t number);
	void *context;
	size_t count;
	atomic_size_t next;
};

void cond_init_monotonic(pthread_cond_t *cond)
{
	pthread_condattr_t monotonic;

	pthread_condattr_init(&monotonic);
	pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
	pthread_cond_init(cond, &monotonic);
	pthread_condattr_destroy(&monotonic);
}

int thread_start_detached(void *(*run)(void *), void *context)
{
	pthread_attr_t attributes;
	sigset_t all, saved;
	pthread_t thread;
	int code;

	sigfillset(&all);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, SMALL_STACK_BYTES);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	pthread_sigmask(SIG_SETMASK, &all, &saved);
	code = pthread_create(&thread, &attributes, run, context);
	pthread_sigmask(SIG_SETMASK, &saved, NULL);
	pthread_attr_destroy(&attributes);
	errno = code;
	return code ? -1 : 0;
}

size_t threads_useful(size_t task_count)
{
	size_t most = MIN(task_count, THREADS_MAX);
	cpu_set_t allowed[CPU_SETS];

	if (most < 2 || sched_getaffinity(0, sizeof(allowed), allowed) < 0)
		return 1;
	most = MIN(most, (size_t)sysconf(_SC_OPEN_MAX) / DESCRIPTORS_EACH);
	return MIN(most, (size_t)CPU_COUNT_S(sizeof(allowed), allowed)) ?: 1;
}

void threads_start(struct threads *threads, size_t count, void *(*run)(void *), void *context)
{
	threads->count = 0;
	while (threads->count < count &&
	       pthread_create(&threads->ids[threads->count], NULL, run, context) == 0)
		threads->count++;
}

void threads_join(struct threads *threads)
{
	while (threads->count)
		pthread_join(threads->ids[--threads->count], NULL);
}

static void *run_loop(void *context)
{
	struct loop *loop = context;

	for (size_t number; (number = loop->next++) < loop->count;)
		loop->run(loop->context, number);
	return NULL;
}

void threads_for_each(size_t count, void (*run)(void *context, size_t number), void *context)
{
	struct loop loop = { .run = run, .context = context, .count = count };
	struct threads threads;

	threads_start(&threads, threads_useful(count) - 1, run_loop, &loop);
	run_loop(&loop);
	threads_join(&threads);
}
