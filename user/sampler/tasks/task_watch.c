#include "sampler/tasks/task_watch.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/bpf/loading.h"
#include "lib/bpf/waker.h"
#include "lib/model/job.h"
#include "tasks.skel.h"

#define FOLLOWED_THREADS_MAX 262144
#define LISTENERS_MAX 2
#define VICTIMS_MAX 64
#define IO_WAITERS_MAX 16384
/* The kernel hands over no more than this at once. */
#define READ_BYTES 32768
/* A thread has its start time a moment before an iterator can find it. */
#define BIRTH_NS (100 * NS_PER_MS)
/* A thread is freed a grace period after an iterator can last find it. */
#define FORGET_AFTER_NS (5 * NS_PER_S)
#define ROOT_PID_NAMESPACE 0xEFFFFFFC

struct thread {
	uint64_t read_ns; /* of the latest sample that it was read in or after */
	uint32_t allowed_cpus;
	struct task_reading latest;
};

struct victim {
	char name[TASK_NAME_BYTES + 16];
	uint64_t time_ms;
	struct value job_number;
};

struct task_watch {
	struct job_table *table;
	struct tasks_bpf *bpf;
	struct ring_buffer *ended;
	size_t affinity_words, reading_bytes, page_bytes;
	struct cpuset online;
	bool is_in_container;
	struct {
		task_listener_fn *take;
		void *context;
	} listeners[LISTENERS_MAX];
	size_t listener_count;
	const struct schema *victim_schema, *limit_schema;
	struct index threads;
	size_t next_thread; /* the iterator lists them in much the same order each time */
	uint64_t read_ns; /* of the latest sample */
	uint64_t known_ns; /* all threads that started before this have been read */
	uint64_t kernel_lost;
	bool was_past_limit;
	bool has_missed_walk; /* at the sample before, whose counts then come into the next */
	/* Of the present interval. */
	struct task_states states;
	struct index leaderless; /* processes without a leader whose memory has been counted */
	uint64_t lost;
	enum state io_wait_state;
	struct victim victims[VICTIMS_MAX];
	size_t victim_count;
	uint64_t bytes[READ_BYTES / sizeof(uint64_t)];
};

/* The event of a job's start may still be on its way. */
static struct job *find_job(const struct task_watch *watch, uint64_t key, bool may_be_new)
{
	struct job *job = key == NO_JOB ? NULL : job_table_find(watch->table, key);

	if (job || key == NO_JOB || !may_be_new)
		return job;
	job_table_update(watch->table);
	return job_table_find(watch->table, key);
}

static void note_victim(struct task_watch *watch, const struct task_change *change)
{
	struct victim *victim = &watch->victims[watch->victim_count];

	if (watch->victim_count == VICTIMS_MAX)
		return;
	watch->victim_count++;
	snprintf(victim->name, sizeof(victim->name), "%s/%u", change->task->name,
		 change->task->pid);
	victim->time_ms = clock_ns(CLOCK_REALTIME) / NS_PER_MS;
	victim->job_number = job_number_value(change->job ? change->job->id : NULL);
}

/* Readings may come out of order, so a count that fell is only an older one. */
static void advance(uint64_t *latest, const uint64_t *counts, size_t count, uint64_t *rises)
{
	for (size_t i = 0; i < count; i++) {
		rises[i] = counts[i] > latest[i] ? counts[i] - latest[i] : 0;
		latest[i] += rises[i];
	}
}

static void tell_listeners(struct task_watch *watch, const struct task_change *change)
{
	if (change->usage.counts[COUNT_OOM_KILLS])
		note_victim(watch, change);
	for (size_t i = 0; i < watch->listener_count; i++)
		watch->listeners[i].take(watch->listeners[i].context, change);
}

static void take_levels(struct task_watch *watch, const struct task_reading *reading,
			struct task_usage *usage)
{
	usage->threads = !!(reading->flags & TASK_IS_ALIVE);
	usage->blocked_threads = !!(reading->flags & TASK_IS_BLOCKED);
	if (!(reading->flags & TASK_HAS_MEMORY))
		return;
	if (reading->flags & TASK_LACKS_LEADER) {
		struct index_entry *process = index_entry(&watch->leaderless, KEY_OF(reading->pid));

		if (process->item)
			return;
		process->item = watch;
	}
	usage->resident_bytes = reading->resident_pages * watch->page_bytes;
	usage->swapped_bytes = reading->swapped_pages * watch->page_bytes;
}

/* Adds one that is new. NULL past the limit. */
static struct thread *find_thread(struct task_watch *watch, const struct task_reading *reading)
{
	struct span key = KEY_OF(reading->address, reading->start_ns);
	struct index_entry *entry = index_entry_in_order(&watch->threads, key, &watch->next_thread);
	struct thread *thread = entry->item;

	if (thread)
		return thread;
	if (watch->threads.count > FOLLOWED_THREADS_MAX) {
		index_remove(&watch->threads, key);
		watch->lost++;
		return NULL;
	}
	thread = entry->item = xcalloc(1, sizeof(*thread));
	thread->latest.address = reading->address;
	thread->latest.start_ns = reading->start_ns;
	/* An older one did some of its work before this interval. */
	if (reading->start_ns + BIRTH_NS < watch->known_ns)
		memcpy(thread->latest.counts, reading->counts, sizeof(reading->counts));
	return thread;
}

static void take_reading(struct task_watch *watch, const struct task_reading *reading)
{
	const size_t rest = offsetof(struct task_reading, job);
	struct thread *thread = find_thread(watch, reading);
	uint64_t affinity[ARRAY_SIZE(watch->online.words)];
	struct task_change change = { .affinity = affinity,
				      .affinity_words = watch->affinity_words };

	if (!thread)
		return;
	thread->read_ns = watch->read_ns;
	change.task = &thread->latest;
	change.job = find_job(watch, reading->job, reading->job != thread->latest.job);
	advance((uint64_t *)thread->latest.counts, (const uint64_t *)reading->counts, TASK_COUNTS,
		change.usage.counts);
	memcpy((char *)&thread->latest + rest, (const char *)reading + rest,
	       sizeof(*reading) - rest);
	take_levels(watch, reading, &change.usage);
	for (size_t i = 0; i < watch->affinity_words; i++) {
		affinity[i] = reading->affinity[i] & watch->online.words[i];
		change.allowed_cpus += (uint32_t)__builtin_popcountll(affinity[i]);
	}
	thread->allowed_cpus = change.allowed_cpus;
	tell_listeners(watch, &change);
}

static void take_last_reading(struct task_watch *watch, const struct task_reading *reading)
{
	AUTO_FREE struct thread *thread =
		index_remove(&watch->threads, KEY_OF(reading->address, reading->start_ns));
	struct task_change change = { 0 };

	if (!thread)
		return;
	change.task = &thread->latest;
	change.job = find_job(watch, thread->latest.job, false);
	change.allowed_cpus = thread->allowed_cpus;
	advance((uint64_t *)thread->latest.counts, (const uint64_t *)reading->counts,
		COUNTS_AFTER_EXIT, change.usage.counts);
	tell_listeners(watch, &change);
}

static int take_message(void *watch, void *message, size_t bytes)
{
	if (bytes == TASK_LAST_READING_BYTES)
		take_last_reading(watch, message);
	else
		take_reading(watch, message);
	return 0;
}

void task_watch_drain(struct task_watch *watch)
{
	ring_buffer__consume(watch->ended);
}

static bool read_all_threads(struct task_watch *watch)
{
	AUTO_CLOSE int fd = bpf_iter_create(bpf_link__fd(watch->bpf->links.list_tasks));
	size_t size = watch->reading_bytes, room = READ_BYTES / size * size;
	ssize_t length;

	/* The kernel cuts a reading in two only where our room ends. */
	while ((length = read(fd, watch->bytes, room)) > 0)
		for (size_t at = 0; at + size <= (size_t)length; at += size)
			take_reading(watch, (const void *)((const char *)watch->bytes + at));
	return length == 0;
}

/* Its last reading was lost, or an exec gave it another start time. */
static bool forget_if_gone(void *item, void *context)
{
	const struct task_watch *watch = context;
	struct thread *thread = item;

	if (thread->read_ns >= watch->known_ns ||
	    thread->read_ns + FORGET_AFTER_NS > watch->read_ns)
		return false;
	free(thread);
	return true;
}

static void find_states(struct task_watch *watch, bool has_read_all)
{
	uint64_t kernel_lost = watch->bpf->bss->lost_readings;
	struct task_states *states = &watch->states;

	states->levels = has_read_all && !watch->lost && !watch->is_in_container ? STATE_OK :
										   STATE_PARTIAL;
	watch->lost += kernel_lost - watch->kernel_lost;
	watch->kernel_lost = kernel_lost;
	for (size_t i = 0; i < TASK_COUNTS; i++) {
		states->counts[i] = watch->lost || watch->has_missed_walk ? STATE_PARTIAL :
									    states->levels;
		if (watch->bpf->bss->unknown_counts >> i & 1)
			states->counts[i] = STATE_MISSING;
	}
	states->counts[COUNT_IO_WAIT_NS] =
		state_worse(states->counts[COUNT_IO_WAIT_NS], watch->io_wait_state);
}

const struct task_states *task_watch_read(struct task_watch *watch, uint64_t now_ns)
{
	bool has_read_all;

	if (watch->read_ns == now_ns)
		return &watch->states;
	cpuset_read(CPUS_ONLINE_PATH, &watch->online);
	task_watch_drain(watch);
	watch->read_ns = now_ns;
	has_read_all = read_all_threads(watch);
	/* Those that ended before the iterator came to them. */
	task_watch_drain(watch);
	index_remove_if(&watch->threads, forget_if_gone, watch);
	watch->known_ns = now_ns;
	find_states(watch, has_read_all);
	watch->has_missed_walk = !has_read_all;
	return &watch->states;
}

void task_watch_end_sample(struct task_watch *watch, struct record *rec, uint64_t elapsed_ns)
{
	if (!watch->listener_count)
		return;
	for (size_t i = 0; i < watch->victim_count; i++) {
		const struct victim *victim = &watch->victims[i];
		struct value *values =
			record_add_values(rec, watch->victim_schema, victim->name, elapsed_ns);

		values[0] = value_ok(1);
		values[1] = value_ok(victim->time_ms);
		values[2] = victim->job_number;
	}
	*record_add_values(rec, watch->limit_schema, "", elapsed_ns) = value_ok(watch->lost);
	if (watch->lost && !watch->was_past_limit)
		notice("threads ended faster than they were read, or more than %d exist; their counts are partial",
		       FOLLOWED_THREADS_MAX);
	watch->was_past_limit = watch->lost;
	watch->lost = watch->victim_count = 0;
	index_free(&watch->leaderless, NULL);
}

void task_watch_listen(struct task_watch *watch, struct run *run, task_listener_fn *listener,
		       void *context)
{
	const struct field victim[] = {
		{ .name = TASK_OOM_KILLS },
		{ VICTIM_TIME, "unix_s", FIELD_LAST, ACROSS_MAX, .decimals = 3 },
		job_number_field,
	};
	const struct field limit = { .name = TASK_LIMIT_LOST };

	watch->victim_schema =
		run_add_schema(run, schema_new(VICTIM_SCOPE, NULL, victim, ARRAY_SIZE(victim)));
	watch->limit_schema = run_add_schema(run, schema_new(TASK_LIMIT_SCOPE, NULL, &limit, 1));
	run->names_processes = true;
	watch->listeners[watch->listener_count].take = listener;
	watch->listeners[watch->listener_count++].context = context;
}

int task_watch_share_io_waits(const struct task_watch *watch, struct bpf_map *map)
{
	return bpf_map__reuse_fd(map, bpf_map__fd(watch->bpf->maps.io_waits));
}

void task_watch_set_io_wait_state(struct task_watch *watch, enum state state)
{
	watch->io_wait_state = state;
}

bool task_watch_is_whole(const struct task_watch *watch, struct error *err)
{
	uint32_t unknown = watch->bpf->bss->unknown_counts;

	if (watch->is_in_container)
		error_format(err, "run it in the host's PID namespace",
			     "only the threads of this PID namespace can be listed");
	else if (unknown & 1 << COUNT_WAIT_NS)
		error_format(err, "use a kernel with CONFIG_SCHED_INFO",
			     "the kernel does not time waits for a CPU");
	else if (unknown & (1 << COUNT_READS | 1 << COUNT_STORAGE_READ_BYTES))
		error_format(err, "use a kernel with CONFIG_TASK_IO_ACCOUNTING",
			     "the kernel does not count the I/O of tasks");
	else
		return true;
	return false;
}

static int start(struct task_watch *watch, bool times_io_waits)
{
	struct tasks_bpf *bpf = watch->bpf = tasks_bpf__open();

	if (!bpf)
		return -1;
	bpf->rodata->affinity_bytes = (uint32_t)(watch->affinity_words * sizeof(uint64_t));
	bpf->rodata->has_job_table = watch->table;
	bpf->rodata->times_io_waits = times_io_waits;
	bpf_map__set_value_size(bpf->maps.scratch, (uint32_t)watch->reading_bytes);
	if (times_io_waits)
		bpf_map__set_max_entries(bpf->maps.io_waits, IO_WAITERS_MAX);
	if ((watch->table &&
	     cgroup_watch_share(&watch->table->watch, bpf->obj, &bpf->rodata->job_rule) < 0) ||
	    tasks_bpf__load(bpf) < 0)
		return -1;
	watch->ended = waking_ring_new(bpf->maps.ended, take_message, watch);
	return watch->ended ? tasks_bpf__attach(bpf) : -1;
}

struct task_watch *task_watch_new(struct job_table *table, bool times_io_waits, struct error *err)
{
	struct task_watch *watch = xcalloc(1, sizeof(*watch));
	struct cpuset possible;
	struct stat status;

	cpuset_read(CPUS_POSSIBLE_PATH, &possible);
	watch->table = table;
	watch->io_wait_state = STATE_MISSING;
	watch->affinity_words = (size_t)howmany(cpuset_limit(&possible), 64);
	watch->reading_bytes =
		sizeof(struct task_reading) + watch->affinity_words * sizeof(uint64_t);
	watch->page_bytes = (size_t)getpagesize();
	watch->known_ns = monotonic_ns();
	watch->is_in_container = stat("/proc/self/ns/pid", &status) == 0 &&
				 status.st_ino != ROOT_PID_NAMESPACE;
	if (start(watch, times_io_waits) == 0)
		return watch;
	loading_error(err, errno, "the BPF programs that follow threads");
	task_watch_free(watch);
	return NULL;
}

void task_watch_free(struct task_watch *watch)
{
	if (!watch)
		return;
	ring_buffer__free(watch->ended);
	tasks_bpf__destroy(watch->bpf);
	index_free(&watch->threads, free);
	index_free(&watch->leaderless, NULL);
	free(watch);
}
