#include "lib/bpf/waker.h"

#include <signal.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/threads.h"

static int epoll_fd = -1;

static void *relay(void *unused)
{
	struct epoll_event event;

	for (;;)
		if (epoll_wait(epoll_fd, &event, 1, -1) == 1)
			kill(getpid(), SIGIO);
	return NULL;
}

struct ring_buffer *waking_ring_new(const struct bpf_map *map, ring_buffer_sample_fn take,
				    void *context)
{
	struct epoll_event wake_up = { .events = EPOLLIN | EPOLLET };

	if (epoll_fd < 0) {
		epoll_fd = epoll_create1(EPOLL_CLOEXEC);
		if (epoll_fd < 0 || thread_start_detached(relay, NULL) < 0) {
			fd_close(&epoll_fd);
			return NULL;
		}
	}
	if (epoll_ctl(epoll_fd, EPOLL_CTL_ADD, bpf_map__fd(map), &wake_up) < 0)
		return NULL;
	return ring_buffer__new(bpf_map__fd(map), take, context, NULL);
}
