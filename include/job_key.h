/*
 * What the job table in user/sampler/jobs/ shares with BPF programs.
 *
 * A job's key is a 64-bit number that no other job has before the next boot. Today it is the id of
 * the job's cgroup; only the table and bpf/job_lookup.h may rely on that.
 */
#pragma once

#include <linux/types.h>

/* The key of all that is no job. */
#define NO_JOB 0
#define JOB_PATH_BYTES 440

/* How a program finds a task's job. */
struct job_rule {
	int level; /* of jobs in the kernel's tree of cgroups */
};

enum cgroup_event_kind {
	JOB_MADE,
	JOB_POPULATED,
	JOB_EMPTIED,
	JOB_REMOVED,
	JOB_TASK_MOVED, /* to any cgroup, and it may be running on another CPU */
};

/* About a cgroup at the jobs' level. For JOB_MADE its path follows, with a NUL. */
struct cgroup_event {
	__u64 kind;
	__u64 key;
	__u64 time_ns;
	__u64 peak_pages; /* for JOB_REMOVED; 0 if unknown */
};
