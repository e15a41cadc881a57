#include "lib/bpf/waker.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/file.h"

#define STACK_BYTES (256 * 1024)

struct waker {
	pthread_t thread;
	bool has_thread;
	int epoll_fd, stop_fd;
};

static void *relay(void *argument)
{
	const struct waker *waker = argument;

	for (;;) {
		struct epoll_event event;

		if (epoll_wait(waker->epoll_fd, &event, 1, -1) < 1)
			continue;
		if (event.data.fd == waker->stop_fd)
			return NULL;
		kill(getpid(), SIGIO);
	}
}

static int add_to_epoll(const struct waker *waker, int fd)
{
	return epoll_ctl(waker->epoll_fd, EPOLL_CTL_ADD, fd,
			 &(struct epoll_event){ EPOLLIN | EPOLLET, { .fd = fd } });
}

struct waker *waker_new(int ring_fd)
{
	struct waker *waker = xcalloc(1, sizeof(*waker));
	pthread_attr_t attributes;

	waker->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	waker->stop_fd = eventfd(0, EFD_CLOEXEC);
	if (add_to_epoll(waker, ring_fd) == 0 && add_to_epoll(waker, waker->stop_fd) == 0) {
		pthread_attr_init(&attributes);
		pthread_attr_setstacksize(&attributes, STACK_BYTES);
		errno = pthread_create(&waker->thread, &attributes, relay, waker);
		waker->has_thread = !errno;
		pthread_attr_destroy(&attributes);
	}
	if (waker->has_thread)
		return waker;
	waker_free(waker);
	return NULL;
}

void waker_free(struct waker *waker)
{
	if (!waker)
		return;
	if (waker->has_thread && eventfd_write(waker->stop_fd, 1) == 0)
		pthread_join(waker->thread, NULL);
	fd_close(&waker->epoll_fd);
	fd_close(&waker->stop_fd);
	free(waker);
}
