#include "lib/base/threads.h"

#include <sched.h>
#include <stdatomic.h>
#include <sys/param.h>
#include <unistd.h>

#define DESCRIPTORS_EACH 8
#define CPU_SETS 8

struct loop {
	void (*run)(void *context, size_t number);
	void *context;
	size_t count;
	atomic_size_t next;
};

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
