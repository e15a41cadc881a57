#include "trace/uprobes/async_close.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/base/alloc.h"

/* Threads that wait for RCU at the same time share the wait. */
#define THREAD_COUNT 16

struct async_close {
	pthread_mutex_t lock;
	pthread_cond_t has_work, is_idle;
	pthread_t threads[THREAD_COUNT];
	size_t thread_count, busy_count, pause_count;
	int *fds;
	size_t fd_count, fd_capacity;
	bool finishing;
};

static void *close_until_finished(void *argument)
{
	struct async_close *closer = argument;

	pthread_mutex_lock(&closer->lock);
	while (closer->fd_count || !closer->finishing) {
		int fd;

		if (!closer->fd_count || (closer->pause_count && !closer->finishing)) {
			pthread_cond_wait(&closer->has_work, &closer->lock);
			continue;
		}
		fd = closer->fds[--closer->fd_count];
		closer->busy_count++;
		pthread_mutex_unlock(&closer->lock);
		close(fd);
		pthread_mutex_lock(&closer->lock);
		if (--closer->busy_count == 0)
			pthread_cond_broadcast(&closer->is_idle);
	}
	pthread_mutex_unlock(&closer->lock);
	return NULL;
}

struct async_close *async_close_start(void)
{
	struct async_close *closer = xcalloc(1, sizeof(*closer));

	pthread_mutex_init(&closer->lock, NULL);
	pthread_cond_init(&closer->has_work, NULL);
	pthread_cond_init(&closer->is_idle, NULL);
	return closer;
}

void async_close_add(struct async_close *closer, int fd)
{
	pthread_mutex_lock(&closer->lock);
	*ARRAY_APPEND(closer->fds, closer->fd_count, closer->fd_capacity) = fd;
	if (closer->thread_count < THREAD_COUNT &&
	    closer->thread_count < closer->busy_count + closer->fd_count &&
	    !pthread_create(&closer->threads[closer->thread_count], NULL, close_until_finished,
			    closer))
		closer->thread_count++;
	pthread_cond_signal(&closer->has_work);
	pthread_mutex_unlock(&closer->lock);
}

void async_close_pause(struct async_close *closer)
{
	pthread_mutex_lock(&closer->lock);
	closer->pause_count++;
	while (closer->busy_count)
		pthread_cond_wait(&closer->is_idle, &closer->lock);
	pthread_mutex_unlock(&closer->lock);
}

void async_close_resume(struct async_close *closer)
{
	pthread_mutex_lock(&closer->lock);
	closer->pause_count--;
	pthread_cond_broadcast(&closer->has_work);
	pthread_mutex_unlock(&closer->lock);
}

void async_close_finish(struct async_close *closer)
{
	pthread_mutex_lock(&closer->lock);
	closer->finishing = true;
	pthread_cond_broadcast(&closer->has_work);
	pthread_mutex_unlock(&closer->lock);
	close_until_finished(closer);
	for (size_t i = 0; i < closer->thread_count; i++)
		pthread_join(closer->threads[i], NULL);
	free(closer->fds);
	free(closer);
}
