/*
 * How long a task has waited for a CPU and for I/O. The kernel times waits for I/O only where
 * pressure stall information or delay accounting is on, so jobs.bpf.c does it at context switches,
 * and tasks.bpf.c reads the result.
 */
#pragma once

#include "kernel_types.h"
#include "table.h"

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <stdbool.h>

struct rq___waits {
	__u64 clock;
} KERNEL_TYPE;

struct cfs_rq___waits {
	struct rq___waits *rq;
} KERNEL_TYPE;

struct sched_entity___waits {
	struct cfs_rq___waits *cfs_rq;
} KERNEL_TYPE;

struct sched_info___waits {
	unsigned long long run_delay;
	unsigned long long last_queued;
} KERNEL_TYPE;

struct task_struct___waits {
	struct sched_entity___waits se;
	struct sched_info___waits sched_info;
	unsigned int in_iowait : 1;
} KERNEL_TYPE;

struct io_wait {
	__u64 total_ns; /* of the waits that have ended */
	__u64 since_ns; /* 0 unless it waits now */
	__u64 since_clock_ns; /* the same moment by scheduler_ns() */
	__u64 cpu_wait_ns; /* the task's, at since_ns */
};

/* By the task's address, from its first wait until it is freed. The loader sets the size. */
TABLE(io_waits, BPF_MAP_TYPE_HASH, __u64, struct io_wait, 1);

/* The clock by which the kernel times running and waiting. It stands still on an idle CPU. */
static __always_inline __u64 scheduler_ns(struct task_struct___waits *task)
{
	return bpf_core_field_exists(task->se.cfs_rq) ? task->se.cfs_rq->rq->clock :
							bpf_ktime_get_ns();
}

/* The kernel books a wait when it ends, which for a starved task can be seconds later. */
static __always_inline __u64 cpu_wait_ns(struct task_struct___waits *task, bool is_runnable)
{
	__u64 booked_ns, queued_ns, now_ns;

	if (!bpf_core_field_exists(task->sched_info.run_delay))
		return 0;
	booked_ns = task->sched_info.run_delay;
	if (!is_runnable || !bpf_core_field_exists(task->se.cfs_rq))
		return booked_ns;
	/* In this order, a wait that ends meanwhile cannot count twice. */
	now_ns = scheduler_ns(task);
	asm volatile("" ::: "memory");
	queued_ns = task->sched_info.last_queued;
	return booked_ns + (queued_ns && now_ns > queued_ns ? now_ns - queued_ns : 0);
}

/* It stays set from before the task sleeps until after it has a CPU again. */
static __always_inline bool is_in_io_wait(struct task_struct___waits *task)
{
	/* The macro covers each size that a field can have. */
	/* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign) */
	return BPF_CORE_READ_BITFIELD(task, in_iowait);
}

/* Without the time since its wake-up, which was a wait for a CPU. */
static __always_inline __u64 open_io_wait_ns(__u64 since_ns, __u64 now_ns, __u64 queued_ns)
{
	__s64 open_ns = (__s64)(now_ns - since_ns - queued_ns);

	return since_ns && open_ns > 0 ? open_ns : 0;
}

/* False if the map is full. */
static __always_inline bool begin_io_wait(struct task_struct___waits *task)
{
	struct io_wait first = { 0, bpf_ktime_get_ns(), scheduler_ns(task),
				 cpu_wait_ns(task, false) };
	__u64 address = (__u64)task;
	struct io_wait *wait = bpf_map_lookup_elem(&io_waits, &address);

	if (!wait)
		return bpf_map_update_elem(&io_waits, &address, &first, BPF_NOEXIST) == 0;
	wait->cpu_wait_ns = first.cpu_wait_ns;
	wait->since_clock_ns = first.since_clock_ns;
	wait->since_ns = first.since_ns;
	return true;
}

static __always_inline void end_io_wait(struct task_struct___waits *task)
{
	__u64 address = (__u64)task, since_ns;
	struct io_wait *wait = bpf_map_lookup_elem(&io_waits, &address);

	if (!wait)
		return;
	since_ns = wait->since_ns ? wait->since_clock_ns : 0;
	wait->since_ns = 0;
	asm volatile("" ::: "memory");
	wait->total_ns += open_io_wait_ns(since_ns, scheduler_ns(task),
					  cpu_wait_ns(task, true) - wait->cpu_wait_ns);
}

/* `queued_ns` is the task's cpu_wait_ns(). A wait that ends meanwhile shows in the next reading. */
static __always_inline __u64 io_wait_ns(struct task_struct___waits *task, __u64 queued_ns)
{
	__u64 address = (__u64)task, total_ns;
	struct io_wait *wait = bpf_map_lookup_elem(&io_waits, &address);

	if (!wait)
		return 0;
	total_ns = wait->total_ns;
	asm volatile("" ::: "memory");
	if (!is_in_io_wait(task))
		return total_ns;
	return total_ns +
	       open_io_wait_ns(wait->since_ns, bpf_ktime_get_ns(), queued_ns - wait->cpu_wait_ns);
}
