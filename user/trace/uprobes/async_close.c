#include "trace/uprobes/async_close.h"

#include <stdlib.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/threads.h"

/* Threads that wait for RCU at the same time share the wait. */
#define THREAD_COUNT 16

/* With the lock held. */
static void close_waiting(struct async_close *closer)
{
	while (closer->fd_count && !closer->pause_count) {
		int fd = closer->fds[--closer->fd_count];

		pthread_mutex_unlock(&closer->lock);
		close(fd);
		pthread_mutex_lock(&closer->lock);
	}
}

static void *run_thread(void *argument)
{
	struct async_close *closer = argument;
	LOCK_BLOCK(&closer->lock);

	close_waiting(closer);
	closer->thread_count--;
	pthread_cond_broadcast(&closer->thread_ended);
	return NULL;
}

/* With the lock held. What no thread can be started for waits for the next. */
static void add_threads(struct async_close *closer, size_t wanted)
{
	while (wanted-- && !closer->pause_count && closer->thread_count < THREAD_COUNT &&
	       thread_start_detached(run_thread, closer) == 0)
		closer->thread_count++;
}

void async_close_add(struct async_close *closer, int fd)
{
	LOCK_BLOCK(&closer->lock);

	*ARRAY_APPEND(closer->fds, closer->fd_count, closer->fd_capacity) = fd;
	add_threads(closer, 1);
}

void async_close_pause(struct async_close *closer)
{
	LOCK_BLOCK(&closer->lock);

	closer->pause_count++;
	while (closer->thread_count)
		pthread_cond_wait(&closer->thread_ended, &closer->lock);
}

void async_close_resume(struct async_close *closer)
{
	LOCK_BLOCK(&closer->lock);

	closer->pause_count--;
	add_threads(closer, closer->fd_count);
}

void async_close_finish(struct async_close *closer)
{
	pthread_mutex_lock(&closer->lock);
	close_waiting(closer);
	pthread_mutex_unlock(&closer->lock);
	async_close_pause(closer);
	free(closer->fds);
}
