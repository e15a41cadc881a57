/*
 * Reads the kernel's own counts of each thread: of all threads once a sample, and of each one that
 * ends. The counts are totals, so a thread that is read twice does not count twice.
 */
#include "job_lookup.h"
#include "table.h"
#include "task_reading.h"
#include "task_waits.h"

#include <bpf/bpf_tracing.h>

char LICENSE[] SEC("license") = "Dual BSD/GPL";

#define PF_EXITING 4
#define TASK_UNINTERRUPTIBLE 2
#define TASK_NOLOAD 0x400

enum { MM_FILEPAGES, MM_ANONPAGES, MM_SWAPENTS, MM_SHMEMPAGES, MM_COUNTERS };

struct percpu_counter___usage {
	__s64 count;
} KERNEL_TYPE;

struct mm_struct___usage {
	struct percpu_counter___usage rss_stat[MM_COUNTERS];
} KERNEL_TYPE;

/* Before Linux 6.2. To look for the type itself, libbpf would need CAP_SYS_ADMIN. */
struct mm_rss_stat___atomic {
	struct {
		__s64 counter;
	} KERNEL_TYPE count[MM_COUNTERS];
} KERNEL_TYPE;

struct mm_struct___atomic {
	struct mm_rss_stat___atomic rss_stat;
} KERNEL_TYPE;

struct sched_entity___usage {
	__u64 sum_exec_runtime;
} KERNEL_TYPE;

struct task_io_accounting___usage {
	__u64 rchar, wchar, syscr, syscw, read_bytes, write_bytes;
} KERNEL_TYPE;

struct signal_struct___usage {
	struct mm_struct___usage *oom_mm;
} KERNEL_TYPE;

struct cred___usage {
	struct {
		__u32 val;
	} KERNEL_TYPE uid;
} KERNEL_TYPE;

struct cpumask___usage {
	unsigned long bits[1];
} KERNEL_TYPE;

struct task_struct___usage {
	unsigned int __state, flags;
	int pid, tgid, wake_cpu;
	struct sched_entity___usage se;
	struct cpumask___usage cpus_mask;
	struct mm_struct___usage *mm;
	struct task_struct___usage *group_leader;
	struct completion *vfork_done;
	__u64 utime, stime, start_time;
	unsigned long maj_flt;
	struct cred___usage *real_cred;
	char comm[TASK_NAME_BYTES];
	struct signal_struct___usage *signal;
	struct task_io_accounting___usage ioac;
} KERNEL_TYPE;

/* Before Linux 5.14. */
struct task_struct___long_state {
	long state;
} KERNEL_TYPE;

/* The contexts of an iterator have a fixed layout. */
struct iterator_step {
	struct {
		struct seq_file *seq;
	} * meta;
	struct task_struct___usage *task;
};

const volatile __u32 affinity_bytes;
const volatile bool has_job_table, times_io_waits;

__u64 lost_readings;
__u32 unknown_counts; /* a bit for each that this kernel does not keep */

RING_BUFFER(ended, TASK_RING_BYTES);

/* The iterator's reading, which can be too large for the stack. The loader sets its size. */
TABLE(scratch, BPF_MAP_TYPE_ARRAY, __u32, struct task_reading, 1);

static __always_inline __u32 state_of(struct task_struct___usage *task)
{
	struct task_struct___long_state *old = (void *)task;

	return bpf_core_field_exists(task->__state) ? task->__state : old->state;
}

/*
 * A counter lacks what the CPUs have yet to add to it, so it can be below zero. Linux 5.10's
 * verifier allows no plain load from the older form.
 */
#define PAGES(mm, counter_index)                                                                  \
	({                                                                                        \
		struct mm_struct___atomic *old = (void *)(mm);                                    \
		__s64 pages = bpf_core_field_exists(old->rss_stat.count) ?                        \
				      BPF_CORE_READ(old, rss_stat.count[counter_index].counter) : \
				      (mm)->rss_stat[counter_index].count;                        \
		pages & ~(pages >> 63);                                                           \
	})

/* Only one thread of a process has it, as a rule, so that sums count it once. */
static __always_inline void read_memory(struct task_struct___usage *task,
					struct task_reading *reading)
{
	struct mm_struct___usage *mm = task->mm;

	if (task->pid != task->tgid) {
		if (!(task->group_leader->flags & PF_EXITING))
			return;
		reading->flags |= TASK_LACKS_LEADER;
	}
	/* A child of vfork and a kernel thread, which both have this, only borrow their memory. */
	if (!mm || task->vfork_done)
		return;
	reading->flags |= TASK_HAS_MEMORY;
	reading->resident_pages =
		PAGES(mm, MM_FILEPAGES) + PAGES(mm, MM_ANONPAGES) + PAGES(mm, MM_SHMEMPAGES);
	reading->swapped_pages = PAGES(mm, MM_SWAPENTS);
}

static __always_inline void read_times(struct task_struct___usage *task, bool is_runnable,
				       struct task_reading *reading)
{
	__u64 oom_mm = 0;

	reading->address = (__u64)task;
	reading->start_ns = task->start_time;
	reading->counts[COUNT_CPU_NS] = task->se.sum_exec_runtime;
	reading->counts[COUNT_USER_NS] = task->utime;
	reading->counts[COUNT_SYSTEM_NS] = task->stime;
	reading->counts[COUNT_WAIT_NS] = cpu_wait_ns((void *)task, is_runnable);
	if (task->flags & PF_EXITING && task->pid == task->tgid)
		bpf_core_read(&oom_mm, sizeof(oom_mm), &task->signal->oom_mm);
	reading->counts[COUNT_OOM_KILLS] = oom_mm != 0;
}

static __always_inline void read_io(struct task_struct___usage *task, __u64 *counts)
{
	if (times_io_waits)
		counts[COUNT_IO_WAIT_NS] = io_wait_ns((void *)task, counts[COUNT_WAIT_NS]);
	if (bpf_core_field_exists(task->ioac.rchar)) {
		counts[COUNT_READ_BYTES] = task->ioac.rchar;
		counts[COUNT_WRITE_BYTES] = task->ioac.wchar;
		counts[COUNT_READS] = task->ioac.syscr;
		counts[COUNT_WRITES] = task->ioac.syscw;
	}
	if (bpf_core_field_exists(task->ioac.read_bytes)) {
		counts[COUNT_STORAGE_READ_BYTES] = task->ioac.read_bytes;
		counts[COUNT_STORAGE_WRITE_BYTES] = task->ioac.write_bytes;
	}
}

static __always_inline void read_task(struct task_struct___usage *task,
				      struct task_reading *reading)
{
	__u32 state = state_of(task);

	__builtin_memset(reading, 0, sizeof(*reading));
	read_times(task, state == 0, reading);
	read_io(task, reading->counts);
	reading->counts[COUNT_MAJOR_FAULTS] = task->maj_flt;
	reading->pid = task->tgid;
	reading->uid = task->real_cred->uid.val;
	reading->cpu = task->wake_cpu;
	if (!(task->flags & PF_EXITING)) {
		reading->flags = TASK_IS_ALIVE;
		if ((state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) == TASK_UNINTERRUPTIBLE)
			reading->flags |= TASK_IS_BLOCKED;
		read_memory(task, reading);
	}
	if (has_job_table)
		reading->job = job_of(candidate_of((void *)task, true));
	bpf_core_read_str(reading->name, sizeof(reading->name), &task->group_leader->comm);
	bpf_core_read(reading->affinity, affinity_bytes, &task->cpus_mask);
}

static __always_inline __u32 find_unknown_counts(struct task_struct___usage *task)
{
	struct task_struct___waits *waits = (void *)task;
	__u32 unknown = 0;

	if (!bpf_core_field_exists(waits->sched_info.run_delay))
		unknown |= 1 << COUNT_WAIT_NS;
	if (!bpf_core_field_exists(task->ioac.rchar))
		unknown |= 1 << COUNT_READ_BYTES | 1 << COUNT_WRITE_BYTES | 1 << COUNT_READS |
			   1 << COUNT_WRITES;
	if (!bpf_core_field_exists(task->ioac.read_bytes))
		unknown |= 1 << COUNT_STORAGE_READ_BYTES | 1 << COUNT_STORAGE_WRITE_BYTES;
	return unknown;
}

SEC("iter/task")
int list_tasks(struct iterator_step *step)
{
	struct seq_file *out = step->meta->seq;
	struct task_struct___usage *task = step->task;
	struct task_reading *reading = bpf_map_lookup_elem(&scratch, &(__u32){ 0 });

	if (!task || !reading) {
		unknown_counts = find_unknown_counts(task);
		return 0;
	}
	read_task(task, reading);
	bpf_seq_write(out, reading, sizeof(*reading) + affinity_bytes);
	return 0;
}

static __always_inline struct task_reading *reserve(__u64 bytes)
{
	struct task_reading *reading = bpf_ringbuf_reserve(&ended, bytes, 0);

	if (!reading)
		__sync_fetch_and_add(&lost_readings, 1);
	return reading;
}

/* The sampler is woken only where the ring could fill before its next sample. */
static __always_inline void submit(struct task_reading *reading)
{
	bool is_filling = bpf_ringbuf_query(&ended, BPF_RB_AVAIL_DATA) > TASK_RING_BYTES / 8;

	bpf_ringbuf_submit(reading, is_filling ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(on_task_exit, struct task_struct___usage *task)
{
	struct task_reading *reading = reserve(sizeof(*reading) + affinity_bytes);

	if (reading) {
		read_task(task, reading);
		submit(reading);
	}
	return 0;
}

/* Freeing its memory and files comes after the exit, and is much of a short process's time. */
SEC("tp_btf/sched_process_free")
int BPF_PROG(on_task_free, struct task_struct___usage *task)
{
	struct task_reading *reading = reserve(TASK_LAST_READING_BYTES);
	__u64 address = (__u64)task;

	if (reading) {
		read_times(task, false, reading);
		submit(reading);
	}
	if (times_io_waits && bpf_map_lookup_elem(&io_waits, &address))
		bpf_map_delete_elem(&io_waits, &address);
	return 0;
}
