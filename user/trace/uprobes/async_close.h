/* Closes descriptors in the background: taking probes away waits for RCU, tens of ms each time. */
#pragma once

#include <pthread.h>

/* All zero is an idle one. */
struct async_close {
	pthread_mutex_t lock;
	pthread_cond_t thread_ended;
	size_t thread_count, pause_count;
	int *fds;
	size_t fd_count, fd_capacity;
};

void async_close_add(struct async_close *closer, int fd);

/* Nothing is closed from the return of async_close_pause to its async_close_resume. Pauses nest. */
void async_close_pause(struct async_close *closer);
void async_close_resume(struct async_close *closer);

/* Call it outside any pause. Returns when all is closed. */
void async_close_finish(struct async_close *closer);
