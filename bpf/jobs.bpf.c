/*
 * Shares each CPU's counts out among jobs. With --jobs its tick takes the place of tick.bpf.c's.
 *
 * Every cgroup at the jobs' level is counted until the loader says that it is no job, so a job's
 * first instruction does not wait for the loader.
 */
#include "job_cell.h"
#include "kernel_types.h"
#include "reading.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_tracing.h>
#include <stdbool.h>

char LICENSE[] SEC("license") = "Dual BSD/GPL";

#define NESTING_MAX 32
#define LONG_SLEEP_NS 1000000

/* Not set for a socket's events, which belong to no job, nor for clocks. */
const volatile __u8 is_shared_out[TICK_EVENTS_MAX];
const volatile __u64 root_id; /* of the cgroup that the loader sees as the root */
const volatile int job_depth; /* below that */

int root_level;
__u64 lost_events;
static __u64 untraced_process; /* the last that left a CPU without a trace, or 0 */

/* The loader sets the sizes of values, and of the maps that have none here. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE); /* only so that it starts on a cache line */
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct job_cpu));
} cpus SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(key_size, sizeof(struct job_cell_key));
	__uint(value_size, sizeof(struct job_cell));
} cells SEC(".maps");

/* One that stays zero, and one that takes what there is no cell for. */
enum { CELL_BLANK, CELL_WASTE, SPARE_CELLS };

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, SPARE_CELLS);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct job_cell));
} spare_cells SEC(".maps");

/* The ids of cgroups that are no jobs. One that does not fit merely takes up cells. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 4096);
	__uint(key_size, sizeof(__u64));
	__uint(value_size, sizeof(__u8));
} ignored SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 256 * 1024);
} events SEC(".maps");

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

static __always_inline struct cgroup *current_cgroup(void)
{
	struct task_struct *task = (void *)bpf_get_current_task();

	return BPF_CORE_READ(task, cgroups, dfl_cgrp);
}

static __always_inline struct job_cpu *this_cpu(void)
{
	__u32 number = bpf_get_smp_processor_id();

	return bpf_map_lookup_elem(&cpus, &number);
}

static __always_inline struct job_cell *open_cell(const struct job_cpu *cpu, __u64 job)
{
	struct job_cell_key key = { job, cpu->since_ns, bpf_get_smp_processor_id() };
	struct job_cell *cell = bpf_map_lookup_elem(&cells, &key);
	__u32 blank = CELL_BLANK, waste = CELL_WASTE;

	if (!cell && key.since_ns) {
		cell = bpf_map_lookup_elem(&spare_cells, &blank);
		if (cell)
			bpf_map_update_elem(&cells, &key, cell, BPF_NOEXIST);
		cell = bpf_map_lookup_elem(&cells, &key);
	}
	return cell ? cell : bpf_map_lookup_elem(&spare_cells, &waste);
}

static __always_inline void note_user(struct job_cpu *cpu)
{
	__u32 uid = (__u32)bpf_get_current_uid_gid();

	if (uid)
		cpu->uid = uid;
}

static __always_inline void count_idle_time(struct job_cpu *cpu, __u64 now_ns)
{
	__u64 since_ns = cpu->idle_since_ns;

	if (since_ns)
		cpu->idle_ns += now_ns - (since_ns > cpu->settled_ns ? since_ns : cpu->settled_ns);
}

/* Gives the job all since the last time. The counts are the slot's, or with NULL read now. */
static __always_inline void settle(struct job_cpu *cpu, __u64 now_ns, const struct tick_slot *slot)
{
	__u32 first = bpf_get_smp_processor_id() * event_count;
	struct job_cell *cell = open_cell(cpu, cpu->job);

	if (!cell)
		return;
	for (__u32 i = 0; i < event_count && i < TICK_EVENTS_MAX; i++) {
		__s64 count;

		if (!is_shared_out[i])
			continue;
		count = (__s64)(slot ? slot->events[i].counter :
				       bpf_perf_event_read(&counters, first + i));
		/* An error: keep the count before. The sign as a mask spares the verifier a branch.
		 */
		count = (count & ~(count >> 63)) | ((__s64)cpu->counts[i] & count >> 63);
		cell->counts[i] += count - cpu->counts[i];
		cpu->counts[i] = count;
	}
	count_idle_time(cpu, now_ns);
	cell->held_ns += now_ns - cpu->settled_ns;
	cell->busy_ns += now_ns - cpu->settled_ns - cpu->idle_ns;
	if (cpu->uid)
		cell->uid = cpu->uid;
	cpu->settled_ns = cpu->task_since_ns = now_ns;
	cpu->idle_ns = 0;
	cpu->uid = 0;
}

static __always_inline __u64 job_of(__u64 candidate)
{
	return candidate == NO_JOB || bpf_map_lookup_elem(&ignored, &candidate) ? NO_JOB :
										  candidate;
}

static __always_inline void hand_over(struct job_cpu *cpu, __u64 candidate, bool must_settle)
{
	__u64 job = job_of(candidate);

	cpu->candidate = candidate;
	if (job == cpu->job && !must_settle)
		return;
	note_user(cpu);
	settle(cpu, bpf_ktime_get_ns(), NULL);
	cpu->job = job;
}

static __always_inline bool is_idle(void)
{
	return !(__u32)bpf_get_current_pid_tgid();
}

static __always_inline __u64 current_candidate(void)
{
	return is_idle() ? NO_JOB : ancestor_id(current_cgroup(), root_level + job_depth, false);
}

static __always_inline void put_in_doubt(const struct job_cpu *cpu, __u64 job)
{
	struct job_cell *cell = open_cell(cpu, job);

	if (cell)
		cell->is_in_doubt = true;
}

/*
 * Some hosts trace no switch away from certain tasks of their own. Where nothing else has run since
 * the counters were read, such a task counts for its successor, as an interrupt would. So from now
 * on they are read whenever its process gets a CPU.
 *
 * It is not static, so that the verifier checks it only once.
 */
__noinline int mend_untraced_switch(void)
{
	struct job_cpu *cpu = this_cpu();
	__u64 candidate = current_candidate(), job = job_of(candidate);
	bool was_idle;

	if (!cpu)
		return 0;
	untraced_process = cpu->task_process;
	was_idle = cpu->idle_since_ns;
	cpu->idle_since_ns = is_idle() ? cpu->task_since_ns : 0;
	if (job == cpu->job && !was_idle)
		return 0;
	if (!was_idle && cpu->job == NO_JOB && cpu->task_since_ns == cpu->settled_ns) {
		cpu->candidate = candidate;
		cpu->job = job;
	} else {
		put_in_doubt(cpu, cpu->job);
		put_in_doubt(cpu, job);
	}
	return 0;
}

static __always_inline void check_current_task(struct job_cpu *cpu)
{
	__u64 task = bpf_get_current_task();

	if (cpu->since_ns && cpu->task != task)
		mend_untraced_switch();
	cpu->task = task;
	cpu->task_process = bpf_get_current_pid_tgid() >> 32;
}

/* Interrupts are off here, so neither a tick nor a forced read can come between. */
SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempt, struct task_struct *prev, struct task_struct *next)
{
	struct job_cpu *cpu = this_cpu();
	__u64 candidate = NO_JOB;
	bool may_leave_untraced;

	if (!cpu || !cpu->since_ns)
		return 0;
	if (cpu->task != (__u64)prev)
		mend_untraced_switch();
	cpu->task = (__u64)next;
	cpu->task_process = next->tgid;
	may_leave_untraced = untraced_process && cpu->task_process == untraced_process;
	cpu->task_since_ns = 0;
	if (cpu->idle_since_ns) {
		__u64 now_ns = cpu->task_since_ns = bpf_ktime_get_ns();

		count_idle_time(cpu, now_ns);
		cpu->slept_long = now_ns - cpu->idle_since_ns > LONG_SLEEP_NS;
		cpu->idle_since_ns = 0;
	}
	if (next->pid) {
		candidate = ancestor_id(next->cgroups->dfl_cgrp, root_level + job_depth, true);
	} else {
		cpu->idle_since_ns = bpf_ktime_get_ns();
		note_user(cpu);
		/* While its sleeps are brief, the job keeps the counters: it will be back. */
		if (!cpu->slept_long)
			return 0;
	}
	if (candidate != cpu->candidate || may_leave_untraced)
		hand_over(cpu, candidate, may_leave_untraced);
	return 0;
}

/*
 * What the loader runs on its own CPU can be interrupted by the tick. That tick then leaves no
 * reading, and the loader forces one.
 */
static __always_inline struct job_cpu *claim_cpu(void)
{
	struct job_cpu *cpu = this_cpu();

	if (!cpu || cpu->in_use)
		return NULL;
	cpu->in_use = true;
	asm volatile("" ::: "memory");
	return cpu;
}

static __always_inline void release_cpu(struct job_cpu *cpu)
{
	asm volatile("" ::: "memory");
	cpu->in_use = false;
}

/* The node's reading also closes the cells, which is why jobs add up to the node. */
static __always_inline int read_and_settle(enum tick_writer writer)
{
	struct job_cpu *cpu = claim_cpu();
	const struct tick_slot *slot;

	if (!cpu)
		return 0;
	slot = read_counters(writer);
	if (slot) {
		check_current_task(cpu);
		note_user(cpu);
		settle(cpu, slot->time_ns, slot);
		if (!cpu->since_ns) {
			cpu->idle_since_ns = is_idle() ? slot->time_ns : 0;
			cpu->slept_long = true;
		}
		cpu->since_ns = slot->time_ns;
		cpu->candidate = current_candidate();
		cpu->job = job_of(cpu->candidate);
	}
	release_cpu(cpu);
	return 0;
}

SEC("perf_event")
int on_job_tick(void *ctx)
{
	return read_and_settle(TICK_TIMER);
}

SEC("raw_tp")
int on_job_demand(void *ctx)
{
	return read_and_settle(TICK_FORCED);
}

static __always_inline void follow_current_task(void)
{
	struct job_cpu *cpu = claim_cpu();

	if (!cpu)
		return;
	check_current_task(cpu);
	if (cpu->since_ns && !is_idle())
		hand_over(cpu, current_candidate(), false);
	release_cpu(cpu);
}

/* The loader runs it on each CPU after JOB_TASK_MOVED. */
SEC("raw_tp")
int after_move(void *ctx)
{
	follow_current_task();
	return 0;
}

/* The loader runs it once. In a cgroup namespace, its root is not the kernel's. */
SEC("raw_tp")
int find_root(void *ctx)
{
	struct cgroup *cgroup = current_cgroup();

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
	if (bpf_ringbuf_output(&events, message, bytes, 0))
		__sync_fetch_and_add(&lost_events, 1);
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

/* A task that changes cgroup while it runs may not be switched for a long time. */
SEC("tp_btf/cgroup_attach_task")
int BPF_PROG(on_move, struct cgroup *cgroup, const char *path, struct task_struct *task,
	     bool with_threads)
{
	struct cgroup_event message = event_of(JOB_TASK_MOVED, cgroup);

	if (!is_version_2(cgroup))
		return 0;
	follow_current_task();
	if ((task->on_cpu && task->pid != (int)bpf_get_current_pid_tgid()) ||
	    (with_threads && task->signal->nr_threads > 1))
		send(&message, sizeof(message));
	return 0;
}
