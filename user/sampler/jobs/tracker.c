#include "sampler/jobs/tracker.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <unistd.h>

#include "jobs.skel.h"
#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/bpf/loading.h"

#define CACHE_LINE_BYTES 64
#define CELLS_MIN 8192
#define CELLS_PER_CPU 128
#define WAKER_STACK_BYTES (256 * 1024)

struct tracker {
	struct tracker_config cfg;
	struct jobs_bpf *bpf;
	struct ring_buffer *events;
	uint64_t lost_events;
	bool task_moved;
	pthread_t waker;
	bool has_waker;
	int epoll_fd, stop_fd;
	size_t cell_bytes, cpu_bytes;
	uint32_t cell_limit;
	/* Each has room for all cells, but only the pages in use take memory. */
	struct job_cell_key *keys;
	char *cells;
	struct cell_entry *entries;
};

static int take_message(void *context, void *message, size_t bytes)
{
	struct tracker *tracker = context;
	const struct cgroup_event *event = message;
	const char *path = event->kind == JOB_MADE ? (const char *)(event + 1) : NULL;

	/* The kernel's path starts at its own root. */
	for (int i = 0; path && i < tracker->bpf->bss->root_level; i++)
		path = strchrnul(path + 1, '/');
	if (event->kind == JOB_TASK_MOVED)
		tracker->task_moved = true;
	else
		tracker->cfg.take_event(tracker->cfg.context, event, path);
	return 0;
}

/* The sampler sleeps until a signal, and a BPF ring buffer cannot send one. */
static void *wake_sampler(void *argument)
{
	const struct tracker *tracker = argument;

	for (;;) {
		struct epoll_event event;

		if (epoll_wait(tracker->epoll_fd, &event, 1, -1) < 1)
			continue;
		if (event.data.fd == tracker->stop_fd)
			return NULL;
		kill(getpid(), SIGIO);
	}
}

static int watch(const struct tracker *tracker, int fd)
{
	return epoll_ctl(tracker->epoll_fd, EPOLL_CTL_ADD, fd,
			 &(struct epoll_event){ EPOLLIN | EPOLLET, { .fd = fd } });
}

static int listen_for_events(struct tracker *tracker)
{
	int events_fd = bpf_map__fd(tracker->bpf->maps.events);
	pthread_attr_t attributes;

	tracker->events = ring_buffer__new(events_fd, take_message, tracker, NULL);
	tracker->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	tracker->stop_fd = eventfd(0, EFD_CLOEXEC);
	if (!tracker->events || watch(tracker, events_fd) < 0 ||
	    watch(tracker, tracker->stop_fd) < 0)
		return -1;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, WAKER_STACK_BYTES);
	errno = pthread_create(&tracker->waker, &attributes, wake_sampler, tracker);
	tracker->has_waker = !errno;
	pthread_attr_destroy(&attributes);
	return tracker->has_waker ? 0 : -1;
}

static int load(struct tracker *tracker, const struct tick *tick)
{
	const struct tracker_config *cfg = &tracker->cfg;
	struct jobs_bpf *bpf = tracker->bpf = jobs_bpf__open();

	if (!bpf)
		return -1;
	bpf->rodata->event_count = (uint32_t)cfg->event_count;
	bpf->rodata->reads_times = tick_reads_times(tick);
	bpf->rodata->root_id = cfg->layout->root_id;
	bpf->rodata->job_depth = cfg->layout->depth;
	for (size_t i = 0; i < cfg->event_count; i++)
		bpf->rodata->is_shared_out[i] = cfg->events[i].field && !cfg->events[i].is_clock;
	bpf_map__set_max_entries(bpf->maps.cpus, (uint32_t)cfg->cpu_limit);
	bpf_map__set_value_size(bpf->maps.cpus, (uint32_t)tracker->cpu_bytes);
	bpf_map__set_max_entries(bpf->maps.cells, tracker->cell_limit);
	bpf_map__set_value_size(bpf->maps.cells, (uint32_t)tracker->cell_bytes);
	bpf_map__set_value_size(bpf->maps.spare_cells, (uint32_t)tracker->cell_bytes);
	if (tick_share_maps(tick, bpf->maps.counters, bpf->maps.slots) < 0)
		return -1;
	return jobs_bpf__load(bpf);
}

static int start(struct tracker *tracker, struct tick *tick, struct error *err)
{
	LIBBPF_OPTS(bpf_test_run_opts, found);

	if (load(tracker, tick) < 0 ||
	    bpf_prog_test_run_opts(bpf_program__fd(tracker->bpf->progs.find_root), &found) < 0)
		return loading_error(err, errno, "the BPF programs that follow jobs");
	if (!found.retval)
		return error_set(err, "mount the whole of cgroup v2",
				 "the cgroups at %s do not include the sampler's own",
				 tracker->cfg.layout->mount);
	if (listen_for_events(tracker) < 0 || jobs_bpf__attach(tracker->bpf) < 0)
		return loading_error(err, errno, "the BPF programs that follow jobs");
	tick_use_programs(tick, tracker->bpf->progs.on_job_tick, tracker->bpf->progs.on_job_demand);
	return 0;
}

struct tracker *tracker_new(const struct tracker_config *cfg, struct tick *tick, struct error *err)
{
	struct tracker *tracker = xcalloc(1, sizeof(*tracker));
	size_t count_bytes = cfg->event_count * sizeof(uint64_t);

	*tracker = (struct tracker){
		.cfg = *cfg,
		.epoll_fd = -1,
		.stop_fd = -1,
		.cell_bytes = sizeof(struct job_cell) + count_bytes,
		.cpu_bytes = roundup(sizeof(struct job_cpu) + count_bytes, CACHE_LINE_BYTES),
		.cell_limit = (uint32_t)MAX(CELLS_MIN, CELLS_PER_CPU * cfg->cpu_limit),
	};
	tracker->keys = xreallocarray(NULL, tracker->cell_limit, sizeof(*tracker->keys));
	tracker->cells = xreallocarray(NULL, tracker->cell_limit, tracker->cell_bytes);
	tracker->entries = xreallocarray(NULL, tracker->cell_limit, sizeof(*tracker->entries));
	if (start(tracker, tick, err) == 0)
		return tracker;
	tracker_free(tracker);
	return NULL;
}

void tracker_free(struct tracker *tracker)
{
	if (!tracker)
		return;
	if (tracker->has_waker && eventfd_write(tracker->stop_fd, 1) == 0)
		pthread_join(tracker->waker, NULL);
	fd_close(&tracker->epoll_fd);
	fd_close(&tracker->stop_fd);
	ring_buffer__free(tracker->events);
	jobs_bpf__destroy(tracker->bpf);
	free(tracker->keys);
	free(tracker->cells);
	free(tracker->entries);
	free(tracker);
}

static void follow_moved_tasks(const struct tracker *tracker)
{
	/* It fails on an offline CPU, where no task runs. */
	for (int cpu = 0; cpu < tracker->cfg.cpu_limit; cpu++) {
		LIBBPF_OPTS(bpf_test_run_opts, options, .flags = BPF_F_TEST_RUN_ON_CPU,
			    .cpu = (uint32_t)cpu);

		bpf_prog_test_run_opts(bpf_program__fd(tracker->bpf->progs.after_move), &options);
	}
}

bool tracker_read_events(struct tracker *tracker)
{
	uint64_t lost_before = tracker->lost_events;

	ring_buffer__consume(tracker->events);
	tracker->lost_events = tracker->bpf->bss->lost_events;
	if (tracker->task_moved)
		follow_moved_tasks(tracker);
	tracker->task_moved = false;
	return tracker->lost_events == lost_before;
}

void tracker_ignore(struct tracker *tracker, uint64_t cgroup_id, bool is_ignored)
{
	int fd = bpf_map__fd(tracker->bpf->maps.ignored);

	if (is_ignored)
		bpf_map_update_elem(fd, &cgroup_id, &(uint8_t){ 1 }, BPF_ANY);
	else
		bpf_map_delete_elem(fd, &cgroup_id);
}

void tracker_stop_cpu(struct tracker *tracker, int cpu)
{
	AUTO_FREE void *zeros = xcalloc(1, tracker->cpu_bytes);

	bpf_map_update_elem(bpf_map__fd(tracker->bpf->maps.cpus), &cpu, zeros, BPF_ANY);
}

static int compare_entries(const void *left, const void *right)
{
	const struct job_cell_key *a = left, *b = right;

	if (a->cpu != b->cpu)
		return a->cpu < b->cpu ? -1 : 1;
	return (a->cgroup_id > b->cgroup_id) - (a->cgroup_id < b->cgroup_id);
}

size_t tracker_take_cells(struct tracker *tracker, const uint64_t *closed_ns,
			  const struct cell_entry **entries)
{
	int fd = bpf_map__fd(tracker->bpf->maps.cells);
	uint32_t count = tracker->cell_limit, closed = 0, deleted, position;

	/* ENOENT says that this was all. */
	if (bpf_map_lookup_batch(fd, NULL, &position, tracker->keys, tracker->cells, &count, NULL) <
		    0 &&
	    errno != ENOENT)
		count = 0;
	for (uint32_t i = 0; i < count; i++) {
		struct job_cell_key key = tracker->keys[i];

		if (key.since_ns >= closed_ns[key.cpu])
			continue;
		tracker->entries[closed] = (struct cell_entry){
			key, (const struct job_cell *)(tracker->cells + i * tracker->cell_bytes)
		};
		tracker->keys[closed++] = key;
	}
	deleted = closed;
	bpf_map_delete_batch(fd, tracker->keys, &deleted, NULL);
	qsort(tracker->entries, closed, sizeof(*tracker->entries), compare_entries);
	*entries = tracker->entries;
	return closed;
}
