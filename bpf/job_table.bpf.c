/*
 * Tells the job table when cgroups at the jobs' level are made, filled, emptied and removed. Where
 * the job is a command, it marks that command's descendants instead.
 */
#include "job_lookup.h"

#include <bpf/bpf_tracing.h>

char LICENSE[] SEC("license") = "Dual BSD/GPL";

const volatile struct tree_root roots[JOB_TREES];
const volatile int job_depth; /* below those */

int root_levels[JOB_TREES];
__u64 loader_thread;
__u64 lost_events;
bool knows_command;

static __always_inline int level_of_root(struct cgroup *cgroup, __u64 root_id)
{
#pragma nounroll
	for (int i = 0; cgroup && i < 2 * NESTING_MAX; i++) {
		if (BPF_CORE_READ(cgroup, kn, id) == root_id)
			return BPF_CORE_READ(cgroup, level);
		cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
	}
	return -1;
}

/* The loader runs it for a tree. It gives the level of the root, or -1 if we are not below that. */
SEC("raw_tp")
int find_root(__u64 *arguments)
{
	struct task_struct *task = (void *)bpf_get_current_task();

	return level_of_root(cgroup_in(BPF_CORE_READ(task, cgroups), (__u32)arguments[0], false),
			     arguments[1]);
}

/* In a pid namespace, the loader does not know the kernel's ids. */
SEC("raw_tp")
int find_loader(void *ctx)
{
	loader_thread = bpf_get_current_pid_tgid();
	return 0;
}

/* An id keeps its bit after the process has ended, until the next that gets it. */
static __always_inline void mark_process(__u32 pid, bool is_in_job)
{
	__u32 index = pid / 64;
	__u64 *bits = bpf_map_lookup_elem(&descendants, &index), bit = 1ULL << pid % 64;

	/* Nobody else changes this bit now, and adding is the only atomic step before Linux 5.12.
	 */
	if (bits && is_in_job != !!(*bits & bit))
		__sync_fetch_and_add(bits, is_in_job ? bit : -bit);
}

/* The loader names the command by asking for its exit status. */
SEC("tp_btf/sched_process_wait")
int BPF_PROG(on_wait, struct pid *pid)
{
	if (pid && bpf_get_current_pid_tgid() == loader_thread) {
		mark_process(BPF_CORE_READ(pid, numbers[0].nr), true);
		knows_command = true;
	}
	return 0;
}

/* It comes before the child first runs. */
SEC("tp_btf/sched_process_fork")
int BPF_PROG(on_fork, struct task_struct *parent, struct task_struct *child)
{
	if (child->pid == child->tgid)
		mark_process(child->tgid, is_descendant(parent->tgid));
	return 0;
}

static __always_inline void send(void *message, __u64 bytes)
{
	if (bpf_ringbuf_output(&job_events, message, bytes, 0))
		__sync_fetch_and_add(&lost_events, 1);
}

/* NO_JOB unless the cgroup is at the jobs' level of one of our trees. */
static __always_inline __u64 key_of(struct cgroup *cgroup)
{
#pragma unroll
	for (int tree = 0; tree < JOB_TREES; tree++) {
		if (!roots[tree].cgroup_id ||
		    roots[tree].hierarchy_id != cgroup->root->hierarchy_id)
			continue;
		if (cgroup->level != root_levels[tree] + job_depth ||
		    ancestor_id(cgroup, root_levels[tree], true) != roots[tree].cgroup_id)
			break;
		return JOB_KEY(tree, cgroup->kn->id);
	}
	return NO_JOB;
}

static __always_inline void send_with_path(struct cgroup_event event, const char *path)
{
	struct {
		struct cgroup_event head;
		char path[JOB_PATH_BYTES];
	} message;
	__u64 bytes;

	message.head = event;
	bytes = bpf_probe_read_kernel_str(message.path, sizeof(message.path), path);
	/* An error is above the limit too. */
	if (bytes < JOB_PATH_BYTES)
		send(&message, sizeof(message.head) + bytes);
	else
		__sync_fetch_and_add(&lost_events, 1);
}

SEC("tp_btf/cgroup_mkdir")
int BPF_PROG(on_mkdir, struct cgroup *cgroup, const char *path)
{
	__u64 key = key_of(cgroup);

	if (key != NO_JOB)
		send_with_path(event_of(JOB_MADE, key), path);
	return 0;
}

/* The loader then reads the cgroup's files, if it is quicker than whoever removes them. */
SEC("tp_btf/cgroup_notify_populated")
int BPF_PROG(on_populated, struct cgroup *cgroup, const char *path, int is_populated)
{
	struct cgroup_event message =
		event_of(is_populated ? JOB_POPULATED : JOB_EMPTIED, key_of(cgroup));

	if (message.key != NO_JOB)
		send(&message, sizeof(message));
	return 0;
}

static __always_inline __u64 peak_pages(struct cgroup *cgroup)
{
	long controller = CONTROLLER(memory_cgrp_id);
	struct mem_cgroup *memory = NULL;
	__u64 offset;

	if (controller < 0)
		return 0;
	offset = __builtin_preserve_field_info(cgroup->subsys, BPF_FIELD_BYTE_OFFSET) +
		 controller * sizeof(void *);
	bpf_probe_read_kernel(&memory, sizeof(memory), (char *)cgroup + offset);
	return memory ? BPF_CORE_READ(memory, memory.watermark) : 0;
}

SEC("tp_btf/cgroup_rmdir")
int BPF_PROG(on_rmdir, struct cgroup *cgroup, const char *path)
{
	struct cgroup_event event = event_of(JOB_REMOVED, key_of(cgroup));

	if (event.key == NO_JOB)
		return 0;
	event.peak_pages = peak_pages(cgroup);
	send_with_path(event, path);
	return 0;
}
