/* Shares each CPU's counts out among jobs. With --jobs its tick takes the place of tick.bpf.c's. */
#include "job_accumulator.h"
#include "job_lookup.h"
#include "reading.h"
#include "table.h"
#include "task_waits.h"

#include <bpf/bpf_tracing.h>

char LICENSE[] SEC("license") = "Dual BSD/GPL";

#define LONG_SLEEP_NS 1000000

/* Not set for a socket's events, which belong to no job, nor for clocks. */
const volatile __u8 is_shared_out[TICK_EVENTS_MAX];

__u64 untimed_io_waits;

static __u64 untraced_process; /* the last that left a CPU without a trace, or 0 */

/* The loader sets the sizes of values, and of the maps that have none here. */
MAPPED_ARRAY(cpus, struct job_cpu); /* mapped only so that it starts on a cache line */

TABLE(accumulators, BPF_MAP_TYPE_HASH, struct job_accumulator_key, struct job_accumulator, 0);

/* One that stays zero, and one that takes what there is no accumulator for. */
enum { ACCUMULATOR_BLANK, ACCUMULATOR_WASTE, SPARE_ACCUMULATORS };

TABLE(spares, BPF_MAP_TYPE_ARRAY, __u32, struct job_accumulator, SPARE_ACCUMULATORS);

static __always_inline struct job_cpu *this_cpu(void)
{
	__u32 number = bpf_get_smp_processor_id();

	return bpf_map_lookup_elem(&cpus, &number);
}

static __always_inline struct job_accumulator *open_accumulator(const struct job_cpu *cpu,
								__u64 job)
{
	struct job_accumulator_key key = { job, cpu->since_ns, bpf_get_smp_processor_id() };
	struct job_accumulator *accumulator = bpf_map_lookup_elem(&accumulators, &key);
	__u32 blank = ACCUMULATOR_BLANK, waste = ACCUMULATOR_WASTE;

	if (!accumulator && key.since_ns) {
		accumulator = bpf_map_lookup_elem(&spares, &blank);
		if (accumulator)
			bpf_map_update_elem(&accumulators, &key, accumulator, BPF_NOEXIST);
		accumulator = bpf_map_lookup_elem(&accumulators, &key);
	}
	return accumulator ? accumulator : bpf_map_lookup_elem(&spares, &waste);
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
		cpu->idle_ns += now_ns - (since_ns > cpu->flushed_ns ? since_ns : cpu->flushed_ns);
}

/* Gives the job all since the last time. The counts are the slot's, or with NULL read now. */
static __always_inline void flush(struct job_cpu *cpu, __u64 now_ns, const struct tick_slot *slot)
{
	__u32 first = bpf_get_smp_processor_id() * event_count;
	struct job_accumulator *accumulator = open_accumulator(cpu, cpu->job);

	if (!accumulator)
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
		accumulator->counts[i] += count - cpu->counts[i];
		cpu->counts[i] = count;
	}
	count_idle_time(cpu, now_ns);
	accumulator->held_ns += now_ns - cpu->flushed_ns;
	accumulator->busy_ns += now_ns - cpu->flushed_ns - cpu->idle_ns;
	if (cpu->uid)
		accumulator->uid = cpu->uid;
	cpu->flushed_ns = cpu->task_since_ns = now_ns;
	cpu->idle_ns = 0;
	cpu->uid = 0;
}

static __always_inline void hand_over(struct job_cpu *cpu, __u64 candidate, bool must_flush)
{
	__u64 job = job_of(candidate);

	cpu->candidate = candidate;
	if (job == cpu->job && !must_flush)
		return;
	note_user(cpu);
	flush(cpu, bpf_ktime_get_ns(), NULL);
	cpu->job = job;
}

static __always_inline bool is_idle(void)
{
	return !(__u32)bpf_get_current_pid_tgid();
}

static __always_inline __u64 current_candidate(void)
{
	return is_idle() ? NO_JOB : candidate_of((void *)bpf_get_current_task(), false);
}

static __always_inline void put_in_doubt(const struct job_cpu *cpu, __u64 job)
{
	struct job_accumulator *accumulator = open_accumulator(cpu, job);

	if (accumulator)
		accumulator->is_in_doubt = true;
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
	if (!was_idle && cpu->job == NO_JOB && cpu->task_since_ns == cpu->flushed_ns) {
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

	if (is_in_io_wait((void *)prev) && !begin_io_wait((void *)prev))
		__sync_fetch_and_add(&untimed_io_waits, 1);
	if (is_in_io_wait((void *)next))
		end_io_wait((void *)next);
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
		candidate = candidate_of(next, true);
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

/* The node's reading also closes the accumulators, which is why jobs add up to the node. */
static __always_inline bool read_and_flush(enum tick_writer writer)
{
	struct job_cpu *cpu = claim_cpu();
	struct tick_slot *slot;
	__u64 checksum;

	if (!cpu)
		return false;
	slot = fill_slot(writer, &checksum);
	if (slot) {
		check_current_task(cpu);
		note_user(cpu);
		flush(cpu, slot->time_ns, slot);
		if (!cpu->since_ns) {
			cpu->idle_since_ns = is_idle() ? slot->time_ns : 0;
			cpu->slept_long = true;
		}
		cpu->since_ns = slot->time_ns;
		cpu->candidate = current_candidate();
		cpu->job = job_of(cpu->candidate);
		/* Last, as the loader takes the accumulators out as soon as it sees the reading. */
		asm volatile("" ::: "memory");
		slot->checksum = checksum;
	}
	release_cpu(cpu);
	return true;
}

SEC("perf_event")
int on_job_tick(void *ctx)
{
	read_and_flush(TICK_TIMER);
	return 0;
}

SEC("raw_tp")
int on_job_demand(void *ctx)
{
	return read_and_flush(TICK_FORCED) ? 0 : 1;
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

/* A task that changes cgroup while it runs may not be switched for a long time. */
SEC("tp_btf/cgroup_attach_task")
int BPF_PROG(on_move, struct cgroup *cgroup, const char *path, struct task_struct *task,
	     bool with_threads)
{
	struct cgroup_event message = event_of(JOB_TASK_MOVED, NO_JOB);

	if (!may_change_job(cgroup))
		return 0;
	follow_current_task();
	if ((task->on_cpu && task->pid != (int)bpf_get_current_pid_tgid()) ||
	    (with_threads && task->signal->nr_threads > 1))
		bpf_ringbuf_output(&job_events, &message, sizeof(message), 0);
	return 0;
}
