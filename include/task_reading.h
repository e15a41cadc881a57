/* What bpf/tasks.bpf.c says about a thread, and user/sampler/tasks/ reads. */
#pragma once

#include <linux/types.h>

#define TASK_NAME_BYTES 16
#define TASK_RING_BYTES (2 << 20)

/* Each counts from the thread's start. */
enum task_count {
	COUNT_CPU_NS,
	COUNT_USER_NS, /* these two rise by whole ticks, so only their ratio is of use */
	COUNT_SYSTEM_NS,
	COUNT_WAIT_NS,
	COUNT_OOM_KILLS,
	COUNTS_AFTER_EXIT, /* those above can still rise after the exit tracepoint */
	COUNT_IO_WAIT_NS = COUNTS_AFTER_EXIT,
	COUNT_READ_BYTES,
	COUNT_WRITE_BYTES,
	COUNT_READS,
	COUNT_WRITES,
	COUNT_STORAGE_READ_BYTES,
	COUNT_STORAGE_WRITE_BYTES,
	COUNT_MAJOR_FAULTS,
	TASK_COUNTS,
};

enum task_flag {
	TASK_IS_ALIVE = 1,
	TASK_IS_BLOCKED = 2, /* in state D */
	TASK_HAS_MEMORY = 4, /* the reading has its process's memory */
	TASK_LACKS_LEADER = 8, /* that has exited, so all other threads have TASK_HAS_MEMORY */
};

/* The last reading of a thread, when the kernel frees it, ends at counts[COUNTS_AFTER_EXIT]. */
struct task_reading {
	__u64 address, start_ns; /* together they name the thread: an exec can change its id */
	__u64 counts[TASK_COUNTS];
	__u64 job;
	__u64 resident_pages, swapped_pages;
	__u32 pid; /* of its process */
	__u32 uid;
	__u32 cpu; /* where it last ran or waited */
	__u32 flags;
	char name[TASK_NAME_BYTES]; /* of its process */
	__u64 affinity[]; /* as many words as the loader asks for */
};

#define TASK_LAST_READING_BYTES __builtin_offsetof(struct task_reading, counts[COUNTS_AFTER_EXIT])
