/* Threads: one in the background, or work on all the CPUs that this process may use. */
#pragma once

#include <pthread.h>
#include <stddef.h>

#define THREADS_MAX 64

#define AUTO_UNLOCK __attribute__((cleanup(unlock_held), unused))

/* Holds the mutex to the end of the block. */
#define LOCK_BLOCK(mutex) \
	AUTO_UNLOCK pthread_mutex_t *const held_mutex = (pthread_mutex_lock(mutex), (mutex))

static inline void unlock_held(pthread_mutex_t *const *mutex)
{
	pthread_mutex_unlock(*mutex);
}

/* Makes its timed waits take times of the monotonic clock. */
void cond_init_monotonic(pthread_cond_t *cond);

/* A thread that nobody joins, with a small stack and all signals blocked. Fails with errno set. */
int thread_start_detached(void *(*run)(void *), void *context);

struct threads {
	pthread_t ids[THREADS_MAX];
	size_t count;
};

/* How many to use for so many tasks, each with a file open. At least 1. */
size_t threads_useful(size_t task_count);

/* Starts so many, or as many as the system allows. */
void threads_start(struct threads *threads, size_t count, void *(*run)(void *), void *context);
void threads_join(struct threads *threads);

/* Calls `run` for each number below `count`, in any order and thread. */
void threads_for_each(size_t count, void (*run)(void *context, size_t number), void *context);
