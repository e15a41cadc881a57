/* Tells the job table when cgroups at the jobs' level are made, filled, emptied and removed. */
#include "job_lookup.h"

#include <bpf/bpf_tracing.h>

char LICENSE[] SEC("license") = "Dual BSD/GPL";

const volatile __u64 root_id; /* of the cgroup that the loader sees as the root */
const volatile int job_depth; /* below that */

int root_level;
__u64 lost_events;

/* The loader runs it once. In a cgroup namespace, its root is not the kernel's. */
SEC("raw_tp")
int find_root(void *ctx)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	struct cgroup *cgroup = BPF_CORE_READ(task, cgroups, dfl_cgrp);

	for (int i = 0; cgroup && i < 2 * NESTING_MAX; i++) {
		if (BPF_CORE_READ(cgroup, kn, id) == root_id) {
			root_level = BPF_CORE_READ(cgroup, level);
			return true;
		}
		cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
	}
	return false;
}

static __always_inline void send(void *message, __u64 bytes)
{
	if (bpf_ringbuf_output(&job_events, message, bytes, 0))
		__sync_fetch_and_add(&lost_events, 1);
}

static __always_inline bool is_candidate(struct cgroup *cgroup)
{
	return is_version_2(cgroup) && cgroup->level == root_level + job_depth &&
	       ancestor_id(cgroup, root_level, true) == root_id;
}

SEC("tp_btf/cgroup_mkdir")
int BPF_PROG(on_mkdir, struct cgroup *cgroup, const char *path)
{
	struct {
		struct cgroup_event head;
		char path[JOB_PATH_BYTES];
	} message;
	__u64 bytes;

	if (!is_candidate(cgroup))
		return 0;
	message.head = event_of(JOB_MADE, cgroup);
	bytes = bpf_probe_read_kernel_str(message.path, sizeof(message.path), path);
	/* An error is above the limit too. */
	if (bytes < JOB_PATH_BYTES)
		send(&message, sizeof(message.head) + bytes);
	else
		__sync_fetch_and_add(&lost_events, 1);
	return 0;
}

/* The loader then reads the cgroup's files, if it is quicker than whoever removes them. */
SEC("tp_btf/cgroup_notify_populated")
int BPF_PROG(on_populated, struct cgroup *cgroup, const char *path, int is_populated)
{
	struct cgroup_event message = event_of(is_populated ? JOB_POPULATED : JOB_EMPTIED, cgroup);

	if (is_candidate(cgroup))
		send(&message, sizeof(message));
	return 0;
}

static __always_inline __u64 peak_pages(struct cgroup *cgroup)
{
	struct mem_cgroup *memory = NULL;
	__u64 offset;

	if (!bpf_core_enum_value_exists(enum cgroup_subsys_id, memory_cgrp_id))
		return 0;
	offset = __builtin_preserve_field_info(cgroup->subsys, BPF_FIELD_BYTE_OFFSET) +
		 bpf_core_enum_value(enum cgroup_subsys_id, memory_cgrp_id) * sizeof(void *);
	bpf_probe_read_kernel(&memory, sizeof(memory), (char *)cgroup + offset);
	return memory ? BPF_CORE_READ(memory, memory.watermark) : 0;
}

SEC("tp_btf/cgroup_rmdir")
int BPF_PROG(on_rmdir, struct cgroup *cgroup)
{
	struct cgroup_event message = event_of(JOB_REMOVED, cgroup);

	if (!is_candidate(cgroup))
		return 0;
	message.peak_pages = peak_pages(cgroup);
	send(&message, sizeof(message));
	return 0;
}
