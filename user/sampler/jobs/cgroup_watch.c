#include "sampler/jobs/cgroup_watch.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "job_table.skel.h"
#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/bpf/loading.h"

#define WAKER_STACK_BYTES (256 * 1024)
#define PROGRAMS "the BPF programs that follow jobs"

struct cgroup_watch {
	cgroup_event_fn *take_event;
	void *context;
	struct job_table_bpf *bpf;
	struct ring_buffer *events;
	uint64_t lost_events;
	pthread_t waker;
	bool has_waker;
	int epoll_fd, stop_fd;
};

static int take_message(void *context, void *message, size_t bytes)
{
	struct cgroup_watch *watch = context;
	const struct cgroup_event *event = message;
	const char *path = event->kind == JOB_MADE ? (const char *)(event + 1) : NULL;

	/* The kernel's path starts at its own root. */
	for (int i = 0; path && i < watch->bpf->bss->root_level; i++)
		path = strchrnul(path + 1, '/');
	watch->take_event(watch->context, event, path);
	return 0;
}

/* The sampler sleeps until a signal, and a BPF ring buffer cannot send one. */
static void *wake_sampler(void *argument)
{
	const struct cgroup_watch *watch = argument;

	for (;;) {
		struct epoll_event event;

		if (epoll_wait(watch->epoll_fd, &event, 1, -1) < 1)
			continue;
		if (event.data.fd == watch->stop_fd)
			return NULL;
		kill(getpid(), SIGIO);
	}
}

static int add_to_epoll(const struct cgroup_watch *watch, int fd)
{
	return epoll_ctl(watch->epoll_fd, EPOLL_CTL_ADD, fd,
			 &(struct epoll_event){ EPOLLIN | EPOLLET, { .fd = fd } });
}

static int listen_for_events(struct cgroup_watch *watch)
{
	int events_fd = bpf_map__fd(watch->bpf->maps.job_events);
	pthread_attr_t attributes;

	watch->events = ring_buffer__new(events_fd, take_message, watch, NULL);
	watch->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	watch->stop_fd = eventfd(0, EFD_CLOEXEC);
	if (!watch->events || add_to_epoll(watch, events_fd) < 0 ||
	    add_to_epoll(watch, watch->stop_fd) < 0)
		return -1;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, WAKER_STACK_BYTES);
	errno = pthread_create(&watch->waker, &attributes, wake_sampler, watch);
	watch->has_waker = !errno;
	pthread_attr_destroy(&attributes);
	return watch->has_waker ? 0 : -1;
}

static int start(struct cgroup_watch *watch, const struct job_layout *layout, struct error *err)
{
	struct job_table_bpf *bpf = watch->bpf = job_table_bpf__open();
	LIBBPF_OPTS(bpf_test_run_opts, found);

	if (!bpf)
		return loading_error(err, errno, PROGRAMS);
	bpf->rodata->root_id = layout->root_id;
	bpf->rodata->job_depth = layout->depth;
	if (job_table_bpf__load(bpf) < 0 ||
	    bpf_prog_test_run_opts(bpf_program__fd(bpf->progs.find_root), &found) < 0)
		return loading_error(err, errno, PROGRAMS);
	if (!found.retval)
		return error_set(err, "mount the whole of cgroup v2",
				 "the cgroups at %s do not include the sampler's own",
				 layout->mount);
	if (listen_for_events(watch) < 0 || job_table_bpf__attach(bpf) < 0)
		return loading_error(err, errno, PROGRAMS);
	return 0;
}

struct cgroup_watch *cgroup_watch_new(const struct job_layout *layout, cgroup_event_fn *take_event,
				      void *context, struct error *err)
{
	struct cgroup_watch *watch = xcalloc(1, sizeof(*watch));

	*watch = (struct cgroup_watch){ take_event, context, .epoll_fd = -1, .stop_fd = -1 };
	if (start(watch, layout, err) == 0)
		return watch;
	cgroup_watch_free(watch);
	return NULL;
}

void cgroup_watch_free(struct cgroup_watch *watch)
{
	if (!watch)
		return;
	if (watch->has_waker && eventfd_write(watch->stop_fd, 1) == 0)
		pthread_join(watch->waker, NULL);
	fd_close(&watch->epoll_fd);
	fd_close(&watch->stop_fd);
	ring_buffer__free(watch->events);
	job_table_bpf__destroy(watch->bpf);
	free(watch);
}

bool cgroup_watch_read(struct cgroup_watch *watch)
{
	uint64_t lost_before = watch->lost_events;

	ring_buffer__consume(watch->events);
	watch->lost_events = watch->bpf->bss->lost_events;
	return watch->lost_events == lost_before;
}

void cgroup_watch_ignore(struct cgroup_watch *watch, uint64_t key, bool is_ignored)
{
	int fd = bpf_map__fd(watch->bpf->maps.not_jobs);

	if (is_ignored)
		bpf_map_update_elem(fd, &key, &(uint8_t){ 1 }, BPF_ANY);
	else
		bpf_map_delete_elem(fd, &key);
}

static int share_map(const struct bpf_map *ours, struct bpf_object *object)
{
	return bpf_map__reuse_fd(bpf_object__find_map_by_name(object, bpf_map__name(ours)),
				 bpf_map__fd(ours));
}

int cgroup_watch_share(const struct cgroup_watch *watch, struct bpf_object *object,
		       struct job_rule *rule)
{
	const struct job_table_bpf *bpf = watch->bpf;

	rule->level = bpf->bss->root_level + bpf->rodata->job_depth;
	return share_map(bpf->maps.not_jobs, object) ?: share_map(bpf->maps.job_events, object);
}
