/*
 * Which job a task belongs to. The loader calls cgroup_watch_share() before it loads an object that
 * includes this, and job_table_find() turns a key into the job.
 *
 * Every cgroup at the jobs' level is a candidate, and counts as a job until the table says that it
 * is none. So a job's first instruction does not wait for the sampler.
 */
#pragma once

#include "job_key.h"
#include "kernel_types.h"
#include "table.h"

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <stdbool.h>

#define NESTING_MAX 32

const volatile struct job_rule job_rule;

/* Candidates that are no jobs. One that does not fit gives a key that the table does not know. */
TABLE(not_jobs, BPF_MAP_TYPE_HASH, __u64, __u8, 4096);

TABLE(followed_tree, BPF_MAP_TYPE_ARRAY, __u32, struct followed_tree, 1);

/* For JOB_IS_COMMAND, a bit for each process id. The table sets the size. */
TABLE(descendants, BPF_MAP_TYPE_ARRAY, __u32, __u64, 1);

/* Takes struct cgroup_event to the table. */
RING_BUFFER(job_events, 256 * 1024);

/* Only a tracepoint's arguments can be followed by plain loads, which are much faster. */
#define MEMBER(pointer, member, is_argument) \
	((is_argument) ? (pointer)->member : BPF_CORE_READ(pointer, member))

static __always_inline __u64 ancestor_id(struct cgroup *cgroup, int level, bool is_argument)
{
	int steps = MEMBER(cgroup, level, is_argument) - level;
	struct kernfs_node *node;

	if (steps < 0 || steps > NESTING_MAX)
		return NO_JOB;
#pragma nounroll
	for (int i = 0; i < NESTING_MAX && i < steps; i++) {
		struct cgroup_subsys_state *parent = MEMBER(cgroup, self.parent, is_argument);

		cgroup = MEMBER(parent, cgroup, is_argument);
	}
	node = MEMBER(cgroup, kn, is_argument);
	return MEMBER(node, id, is_argument);
}

/* A controller's number depends on the kernel's configuration. Negative if it has none. */
#define CONTROLLER(name)                                                  \
	(bpf_core_enum_value_exists(enum cgroup_subsys_id, name) ?        \
		 (long)bpf_core_enum_value(enum cgroup_subsys_id, name) : \
		 -1)

static __always_inline struct cgroup *cgroup_in(struct css_set *cgroups, __u32 tree,
						bool is_argument)
{
	long controller = tree == TREE_FREEZER ? CONTROLLER(freezer_cgrp_id) :
			  tree == TREE_CPUSET  ? CONTROLLER(cpuset_cgrp_id) :
			  tree == TREE_MEMORY  ? CONTROLLER(memory_cgrp_id) :
			  tree == TREE_CPUACCT ? CONTROLLER(cpuacct_cgrp_id) :
			  tree == TREE_CPU     ? CONTROLLER(cpu_cgrp_id) :
						 -1;
	struct cgroup_subsys_state *state = NULL;
	char *place;

	if (controller < 0)
		return MEMBER(cgroups, dfl_cgrp, is_argument);
	place = (char *)cgroups + controller * sizeof(void *) +
		__builtin_preserve_field_info(cgroups->subsys[0], BPF_FIELD_BYTE_OFFSET);
	if (is_argument)
		state = *(struct cgroup_subsys_state **)place;
	else
		bpf_probe_read_kernel(&state, sizeof(void *), place);
	return MEMBER(state, cgroup, is_argument);
}

static __always_inline bool is_descendant(__u32 pid)
{
	__u32 index = pid / 64;
	__u64 *bits = bpf_map_lookup_elem(&descendants, &index);

	return bits && *bits >> pid % 64 & 1;
}

/* Cheap. A program on a hot path calls job_of() only when the candidate changes. */
static __always_inline __u64 candidate_of(struct task_struct *task, bool is_argument)
{
	struct followed_tree followed = { TREE_V2, job_rule.level };
	struct cgroup *cgroup;
	__u64 id;

	if (job_rule.method == JOB_IS_COMMAND)
		return is_descendant(MEMBER(task, tgid, is_argument)) ? COMMAND_KEY : NO_JOB;
	if (job_rule.method == JOBS_IN_ANY_TREE) {
		const struct followed_tree *now =
			bpf_map_lookup_elem(&followed_tree, &(__u32){ 0 });

		if (now)
			followed = *now;
	}
	cgroup = cgroup_in(MEMBER(task, cgroups, is_argument), followed.tree, is_argument);
	id = ancestor_id(cgroup, followed.level, is_argument);
	return id ? JOB_KEY(followed.tree, id) : NO_JOB;
}

/* The job's key, or NO_JOB. */
static __always_inline __u64 job_of(__u64 candidate)
{
	return candidate == NO_JOB || bpf_map_lookup_elem(&not_jobs, &candidate) ? NO_JOB :
										   candidate;
}

static __always_inline struct cgroup_event event_of(enum cgroup_event_kind kind, __u64 key)
{
	return (struct cgroup_event){ kind, key, bpf_ktime_get_ns(), 0 };
}

/* Whether a task that moves to this cgroup may change its job. */
static __always_inline bool may_change_job(struct cgroup *cgroup)
{
	return job_rule.method == JOBS_IN_ANY_TREE ||
	       (job_rule.method == JOBS_IN_V2 && cgroup->root->hierarchy_id == 0);
}
