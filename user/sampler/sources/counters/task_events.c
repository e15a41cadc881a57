#include "sampler/sources/counters/task_events.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sys/param.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/bpf/loading.h"
#include "sampler/sources/source.h"
#include "task_events.skel.h"

/* Between two notifications. It grows while they keep coming, as each costs a walk of all tasks. */
#define HOLD_OFF_MIN_MS 1
#define HOLD_OFF_MAX_MS 64
/*
 * The probe fires before the event is on its task's list, and an RCU grace period may lie between.
 * So a notification is repeated at growing distances, up to this one.
 */
#define REPEAT_MAX_MS 4096
/* Enough for 200,000 threads with eight events each. */
#define LIST_MAX_BYTES (64 << 20)

struct task_events {
	struct task_events_bpf *bpf;
	struct ring_buffer *ring;
	struct buffer list;
	int pipe_fds[2];
	bool has_thread;
	pthread_t thread;
};

struct task_events *task_events_new(struct error *err)
{
	struct task_events *tasks;

	if (loading_check_btf(err) < 0)
		return NULL;
	tasks = xcalloc(1, sizeof(*tasks));
	tasks->pipe_fds[0] = tasks->pipe_fds[1] = -1;
	tasks->bpf = task_events_bpf__open_and_load();
	if (tasks->bpf)
		tasks->bpf->links.list_events =
			bpf_program__attach_iter(tasks->bpf->progs.list_events, NULL);
	if (tasks->bpf && tasks->bpf->links.list_events)
		return tasks;
	loading_error(err, errno, "the BPF program that finds jobs' own counters");
	task_events_free(tasks);
	return NULL;
}

void task_events_free(struct task_events *tasks)
{
	if (!tasks)
		return;
	fd_close(&tasks->pipe_fds[0]);
	if (tasks->has_thread)
		pthread_join(tasks->thread, NULL);
	fd_close(&tasks->pipe_fds[1]);
	ring_buffer__free(tasks->ring);
	task_events_bpf__destroy(tasks->bpf);
	buffer_free(&tasks->list);
	free(tasks);
}

static int ignore_record(void *context, void *data, size_t size)
{
	return 0;
}

/* A BPF ring cannot raise SIGIO, but a pipe can. Ends when the pipe's other end is closed. */
static void *relay(void *argument)
{
	struct task_events *tasks = argument;
	struct pollfd fds[] = { { .fd = tasks->pipe_fds[1] },
				{ .fd = bpf_map__fd(tasks->bpf->maps.openings),
				  .events = POLLIN } };
	int hold_off_ms = HOLD_OFF_MIN_MS, repeat_ms = -1;

	for (;;) {
		bool is_new = poll(fds, 2, repeat_ms) != 0;

		if (fds[0].revents)
			return NULL;
		ring_buffer__consume(tasks->ring);
		fd_write_all(tasks->pipe_fds[1], span_of("!"));
		if (is_new) {
			poll(fds, 1, hold_off_ms);
			repeat_ms = hold_off_ms;
			hold_off_ms = MIN(2 * hold_off_ms, HOLD_OFF_MAX_MS);
			continue;
		}
		if (repeat_ms > HOLD_OFF_MAX_MS)
			hold_off_ms = HOLD_OFF_MIN_MS;
		repeat_ms = repeat_ms < REPEAT_MAX_MS ? 4 * repeat_ms : -1;
	}
}

int task_events_watch(struct task_events *tasks, struct error *err)
{
	struct task_events_bpf *bpf = tasks->bpf;

	bpf->links.on_open = bpf_program__attach(bpf->progs.on_open);
	if (!bpf->links.on_open)
		return error_set(err, "use a kernel with CONFIG_KPROBE_EVENTS and CONFIG_SECURITY",
				 "cannot probe the opening of perf events: %s", strerror(errno));
	tasks->ring = ring_buffer__new(bpf_map__fd(bpf->maps.openings), ignore_record, NULL, NULL);
	if (tasks->ring && pipe2(tasks->pipe_fds, O_CLOEXEC | O_NONBLOCK) == 0 &&
	    notify_when_readable(tasks->pipe_fds[0]) == 0) {
		errno = pthread_create(&tasks->thread, NULL, relay, tasks);
		tasks->has_thread = errno == 0;
	}
	if (tasks->has_thread)
		return 0;
	return error_set(err, "raise the limits on processes and open files",
			 "cannot wait for jobs' counters: %s", strerror(errno));
}

bool task_events_were_opened(struct task_events *tasks)
{
	char bytes[256];
	bool any = false;

	while (tasks->has_thread && read(tasks->pipe_fds[0], bytes, sizeof(bytes)) > 0)
		any = true;
	return any;
}

const struct task_event *task_events_list(struct task_events *tasks, size_t *count)
{
	AUTO_CLOSE int fd = bpf_iter_create(bpf_link__fd(tasks->bpf->links.list_events));
	char bytes[4096];
	ssize_t length;

	buffer_clear(&tasks->list);
	while (tasks->list.length < LIST_MAX_BYTES && (length = read(fd, bytes, sizeof(bytes))) > 0)
		buffer_add_span(&tasks->list, (struct span){ bytes, (size_t)length });
	*count = tasks->list.length / sizeof(struct task_event);
	return (const void *)tasks->list.data;
}
