/*
 * What the job table in user/sampler/jobs/ shares with BPF programs.
 *
 * A job's key is a 64-bit number that no other job of the table has before the next boot. Only
 * user/sampler/jobs/ and bpf/job_lookup.h may rely on what it is made of.
 */
#pragma once

#include <linux/types.h>

/* The key of all that is no job. */
#define NO_JOB 0
#define JOB_PATH_BYTES 440

/* Where jobs may be: cgroup v2, or the hierarchy of one of these controllers of cgroup v1. */
enum job_tree {
	TREE_V2,
	TREE_FREEZER,
	TREE_CPUSET,
	TREE_MEMORY,
	TREE_CPUACCT,
	TREE_CPU,
	JOB_TREES
};

/* Each tree numbers its cgroups itself. */
#define JOB_TREE_SHIFT 56
#define JOB_KEY(tree, cgroup_id) ((__u64)(tree) << JOB_TREE_SHIFT | (cgroup_id))
#define JOB_KEY_TREE(key) ((key) >> JOB_TREE_SHIFT)
#define JOB_KEY_CGROUP(key) ((key) & ((1ULL << JOB_TREE_SHIFT) - 1))
#define COMMAND_KEY JOB_KEY(JOB_TREES, 0)

/* The kernel's PID_MAX_LIMIT. */
#define PIDS_MAX (1 << 22)

enum job_method { JOBS_IN_V2, JOBS_IN_ANY_TREE, JOB_IS_COMMAND };

/* How a program finds a task's job. */
struct job_rule {
	enum job_method method;
	int level; /* for JOBS_IN_V2: of jobs in the kernel's tree of cgroups */
};

/* For JOBS_IN_ANY_TREE: the one in which jobs were last made. */
struct followed_tree {
	__u32 tree;
	int level;
};

/* A tree as the loader sees it. In a cgroup namespace its root is not the kernel's. */
struct tree_root {
	__u64 cgroup_id; /* 0 if the tree is not used */
	int hierarchy_id;
};

enum cgroup_event_kind {
	JOB_MADE,
	JOB_POPULATED,
	JOB_EMPTIED,
	JOB_REMOVED,
	JOB_TASK_MOVED, /* to any cgroup, and it may be running on another CPU */
};

/* About a cgroup at the jobs' level. For JOB_MADE and JOB_REMOVED its path follows, with a NUL. */
struct cgroup_event {
	__u64 kind;
	__u64 key;
	__u64 time_ns;
	__u64 peak_pages; /* for JOB_REMOVED; 0 if unknown */
};
