/* The loader's side of bpf/job_table.bpf.c. It is a part of the job table. */
#pragma once

#include "job_key.h"
#include "sampler/jobs/layout.h"

struct bpf_object;

/* `path` is for JOB_MADE and JOB_REMOVED, and starts at the layout's root. */
typedef void cgroup_event_fn(void *context, const struct cgroup_event *event, const char *path);

/* Set the first two members; the others start as zero. */
struct cgroup_watch {
	cgroup_event_fn *take_event;
	void *context;
	enum job_method method;
	struct job_table_bpf *bpf;
	struct ring_buffer *events;
	uint64_t lost_events;
};

/*
 * Events raise SIGIO from now on. A tree of cgroup v1 that does not hold us is taken out of the
 * layout. With a `command_pid` no cgroup is watched, but that process's descendants. Stop it even
 * after a failure.
 */
int cgroup_watch_start(struct cgroup_watch *watch, struct job_layout *layout, int command_pid,
		       struct error *err);
void cgroup_watch_stop(struct cgroup_watch *watch);

/* Calls `take_event` for all that has come. False if some was lost. */
bool cgroup_watch_read(struct cgroup_watch *watch);

/* Whether BPF programs treat a candidate as no job. */
void cgroup_watch_ignore(struct cgroup_watch *watch, uint64_t key, bool is_ignored);

/* The tree in which BPF programs look for a task's job. */
void cgroup_watch_follow(struct cgroup_watch *watch, enum job_tree tree);

/* Whether a process is the command or one of its descendants, by the kernel's own id. */
bool cgroup_watch_is_descendant(const struct cgroup_watch *watch, int pid);

/*
 * Before an object built on bpf/job_lookup.h is loaded: gives it our maps, and fills its
 * `job_rule`. Fails with errno set.
 */
int cgroup_watch_share(const struct cgroup_watch *watch, struct bpf_object *object,
		       struct job_rule *rule);
