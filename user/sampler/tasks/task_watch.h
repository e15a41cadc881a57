/*
 * Follows every thread of the node with bpf/tasks.bpf.c, and tells its listeners what each has
 * done since its reading before. Sources get the one watch from source_task_watch().
 */
#pragma once

#include "lib/base/cpuset.h"
#include "lib/model/record.h"
#include "sampler/jobs/job_table.h"
#include "sampler/tasks/task_usage.h"

struct bpf_map;
struct task_watch;

struct task_change {
	const struct task_reading *task; /* its affinity is not there */
	struct job *job; /* NULL for none */
	struct task_usage usage; /* the levels are set once a sample, for a thread that is alive */
	const uint64_t *affinity; /* the online CPUs that it may use */
	size_t affinity_words; /* 0 in its last reading */
	uint32_t allowed_cpus; /* how many those are, or last were */
};

typedef void task_listener_fn(void *context, const struct task_change *change);

/* `table` may be NULL. NULL on failure. */
struct task_watch *task_watch_new(struct job_table *table, bool times_io_waits, struct error *err);
void task_watch_free(struct task_watch *watch);

/* For two sources at most, once their start cannot fail. Adds the watch's schemas to `run`. */
void task_watch_listen(struct task_watch *watch, struct run *run, task_listener_fn *listener,
		       void *context);

/*
 * Gives the map of bpf/task_waits.h to the object that times the waits, before it is loaded. Fails
 * with errno set.
 */
int task_watch_share_io_waits(const struct task_watch *watch, struct bpf_map *map);

/* Before a reading: says how far the waits for I/O were timed. Without this they are missing. */
void task_watch_set_io_wait_state(struct task_watch *watch, enum state state);

/* Between samples: takes in the threads that have ended. */
void task_watch_drain(struct task_watch *watch);

/* Reads all threads, unless that was done for this sample. */
const struct task_states *task_watch_read(struct task_watch *watch, uint64_t now_ns);

/* Adds the blocks of victims and limits, after all listeners have added theirs. */
void task_watch_end_sample(struct task_watch *watch, struct record *rec, uint64_t elapsed_ns);

/* False, with the cause and cure, if some counts are missing or cover only some threads. */
bool task_watch_is_whole(const struct task_watch *watch, struct error *err);
