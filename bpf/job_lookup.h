/*
 * Which job a task belongs to. The loader calls job_table_share() before it loads an object that
 * includes this, and job_table_find() turns a key into the job.
 *
 * Every cgroup at the jobs' level is a candidate, and counts as a job until the table says that it
 * is none. So a job's first instruction does not wait for the sampler.
 */
#pragma once

#include "job_key.h"
#include "kernel_types.h"

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <stdbool.h>

#define NESTING_MAX 32

const volatile struct job_rule job_rule;

/* Candidates that are no jobs. One that does not fit gives a key that the table does not know. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 4096);
	__uint(key_size, sizeof(__u64));
	__uint(value_size, sizeof(__u8));
} not_jobs SEC(".maps");

/* Takes struct cgroup_event to the table. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 256 * 1024);
} job_events SEC(".maps");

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

/* Cheap. A program on a hot path calls job_of() only when the candidate changes. */
static __always_inline __u64 candidate_of(struct task_struct *task, bool is_argument)
{
	struct css_set *cgroups = MEMBER(task, cgroups, is_argument);

	return ancestor_id(MEMBER(cgroups, dfl_cgrp, is_argument), job_rule.level, is_argument);
}

/* The job's key, or NO_JOB. */
static __always_inline __u64 job_of(__u64 candidate)
{
	return candidate == NO_JOB || bpf_map_lookup_elem(&not_jobs, &candidate) ? NO_JOB :
										   candidate;
}

static __always_inline struct cgroup_event event_of(enum cgroup_event_kind kind,
						    struct cgroup *cgroup)
{
	return (struct cgroup_event){ kind, cgroup->kn->id, bpf_ktime_get_ns(), 0 };
}

/* The tracepoints fire for cgroup v1 too, whose ids mean something else. */
static __always_inline bool is_version_2(struct cgroup *cgroup)
{
	return cgroup->root->hierarchy_id == 0;
}
