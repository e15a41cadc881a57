/* The loader's side of bpf/job_table.bpf.c. Only the job table uses it. */
#pragma once

#include "job_key.h"
#include "sampler/jobs/layout.h"

struct bpf_object;
struct cgroup_watch;

/* `path` is for JOB_MADE, and starts at the layout's root. */
typedef void cgroup_event_fn(void *context, const struct cgroup_event *event, const char *path);

/* Events raise SIGIO from now on. NULL on failure. */
struct cgroup_watch *cgroup_watch_new(const struct job_layout *layout, cgroup_event_fn *take_event,
				      void *context, struct error *err);
void cgroup_watch_free(struct cgroup_watch *watch);

/* Calls `take_event` for all that has come. False if some was lost. */
bool cgroup_watch_read(struct cgroup_watch *watch);

/* Whether BPF programs treat a candidate as no job. */
void cgroup_watch_ignore(struct cgroup_watch *watch, uint64_t key, bool is_ignored);

/* As job_table_share(). */
int cgroup_watch_share(const struct cgroup_watch *watch, struct bpf_object *object,
		       struct job_rule *rule);
