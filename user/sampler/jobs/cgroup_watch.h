/* The loader's side of bpf/job_table.bpf.c. Only the job table uses it. */
#pragma once

#include "job_key.h"
#include "sampler/jobs/layout.h"

struct bpf_object;
struct cgroup_watch;

/* `path` is for JOB_MADE and JOB_REMOVED, and starts at the layout's root. */
typedef void cgroup_event_fn(void *context, const struct cgroup_event *event, const char *path);

/*
 * Events raise SIGIO from now on. A tree of cgroup v1 that does not hold us is taken out of the
 * layout. With a `command_pid` no cgroup is watched, but that process's descendants. NULL on
 * failure.
 */
struct cgroup_watch *cgroup_watch_new(struct job_layout *layout, int command_pid,
				      cgroup_event_fn *take_event, void *context,
				      struct error *err);
void cgroup_watch_free(struct cgroup_watch *watch);

/* Calls `take_event` for all that has come. False if some was lost. */
bool cgroup_watch_read(struct cgroup_watch *watch);

/* Whether BPF programs treat a candidate as no job. */
void cgroup_watch_ignore(struct cgroup_watch *watch, uint64_t key, bool is_ignored);

/* The tree in which BPF programs look for a task's job. */
void cgroup_watch_follow(struct cgroup_watch *watch, enum job_tree tree);

/* Whether a process is the command or one of its descendants, by the kernel's own id. */
bool cgroup_watch_is_descendant(const struct cgroup_watch *watch, int pid);

/* As job_table_share(). */
int cgroup_watch_share(const struct cgroup_watch *watch, struct bpf_object *object,
		       struct job_rule *rule);
