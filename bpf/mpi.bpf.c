/* Counts and times a rank's outermost MPI calls, and records what each one's plan asks for. */
#include "mpi_record.h"

#include <linux/bpf.h>

#include "table.h"
#include "uprobes.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

/* The loader's pid namespace, unless it is the first one. */
const volatile __u64 pid_namespace_device, pid_namespace_inode;

/* MPI_STATUS_IGNORE and its like; a read there would cost a page fault. */
#define SENTINELS_END 4096

struct thread {
	struct mpi_process process;
	__u32 is_in_call;
	__u32 plan;
	__u64 function_address, entry_stack, return_address;
	__u64 entry_ns;
	__u64 counter_at_return; /* 0 before the first call */
	struct mpi_record record;
	/* Twice the limit, as the verifier adds the bounds of an offset and a length. */
	char copied[2 * MPI_COPIED_BYTES_MAX];
};

TABLE(plans, BPF_MAP_TYPE_ARRAY, __u32, struct mpi_plan, MPI_PLANS_MAX);
TABLE(processes, BPF_MAP_TYPE_HASH, __u32, struct mpi_process, MPI_SLOTS_MAX);
TABLE(counters, BPF_MAP_TYPE_PERF_EVENT_ARRAY, __u32, __u32, MPI_SLOTS_MAX);
TABLE(losses, BPF_MAP_TYPE_ARRAY, __u32, struct mpi_losses, MPI_SLOTS_MAX);
TABLE(blank_thread, BPF_MAP_TYPE_ARRAY, __u32, struct thread, 1);
/* The loader sizes the rest. */
TABLE(threads, BPF_MAP_TYPE_HASH, __u32, struct thread, 0);
TABLE(totals, BPF_MAP_TYPE_HASH, struct mpi_total_key, struct mpi_total, 0);

RING_BUFFER(records, 0);

static __always_inline void count_lost_call(__u32 slot)
{
	struct mpi_losses *lost = bpf_map_lookup_elem(&losses, &slot);

	if (lost)
		__sync_fetch_and_add(&lost->calls, 1);
}

static __always_inline void count_lost_record(const struct mpi_record *record)
{
	struct mpi_losses *lost = bpf_map_lookup_elem(&losses, &record->slot);

	if (!lost)
		return;
	if (!lost->records)
		lost->first_function = record->function;
	__sync_fetch_and_add(&lost->records, 1);
}

static __always_inline struct thread *add_thread(__u64 ids)
{
	struct bpf_pidns_info seen = { .tgid = ids >> 32 };
	__u32 id = ids, zero = 0;
	struct thread *thread, *blank = bpf_map_lookup_elem(&blank_thread, &zero);
	struct mpi_process *process;

	if (pid_namespace_inode)
		bpf_get_ns_current_pid_tgid(pid_namespace_device, pid_namespace_inode, &seen,
					    sizeof(seen));
	process = bpf_map_lookup_elem(&processes, &seen.tgid);
	if (!process || !blank)
		return NULL;
	bpf_map_update_elem(&threads, &id, blank, BPF_NOEXIST);
	thread = bpf_map_lookup_elem(&threads, &id);
	if (!thread) {
		count_lost_call(process->slot);
		return NULL;
	}
	thread->process = *process;
	thread->record.slot = process->slot;
	thread->record.flags = id == ids >> 32 ? 0 : MPI_RECORD_OTHER_THREAD;
	return thread;
}

static __always_inline __u64 read_counter(struct thread *thread)
{
	__s64 count = (__s64)bpf_perf_event_read(&counters, thread->process.slot);

	if (count >= 0)
		return count;
	thread->record.flags |= MPI_RECORD_NO_COMPUTE;
	return 0;
}

static __always_inline void read_arguments(__u64 *arguments, struct registers *registers,
					   __u64 stack, __u32 count)
{
#ifdef __TARGET_ARCH_arm64
	const __u64 passed[] = {
		registers->x[0], registers->x[1], registers->x[2], registers->x[3],
		registers->x[4], registers->x[5], registers->x[6], registers->x[7]
	};
#else
	const __u64 passed[] = { registers->di, registers->si, registers->dx,
				 registers->cx, registers->r8, registers->r9 };

	stack += sizeof(__u64);
#endif
	const __u32 in_registers = sizeof(passed) / sizeof(__u64);

	__builtin_memcpy(arguments, passed, sizeof(passed));
	if (count > in_registers)
		bpf_probe_read_user(arguments + in_registers,
				    (MPI_ARGUMENTS_MAX - in_registers) * sizeof(__u64),
				    (void *)stack);
}

static __always_inline __u64 argument(const struct thread *thread, __u8 index)
{
	__u64 checked = pinned(index);

	return checked < MPI_ARGUMENTS_MAX ? thread->record.arguments[checked] : 0;
}

/* -1 if it cannot be read. */
static __always_inline __s32 int_at(__u64 address)
{
	__s32 number;

	return bpf_probe_read_user(&number, sizeof(number), (void *)address) ? -1 : number;
}

static __always_inline __u32 item_count(const struct thread *thread, const struct mpi_copy *copy)
{
	__u64 word = argument(thread, copy->items_argument);

	if (copy->items == ITEMS_ONE)
		return 1;
	if (copy->items == ITEMS_RANKS)
		return thread->process.world_size;
	return copy->items == ITEMS_ARGUMENT ? word : int_at(word);
}

/* Gives the number of bytes that it copied. */
static __noinline __u32 copy_memory(struct thread *thread, const struct mpi_copy *copy)
{
	__u64 base = copy->from_function ? thread->function_address :
					   argument(thread, copy->pointer_argument);
	__u64 bytes = pinned((__u64)item_count(thread, copy) * copy->item_bytes);
	__u64 used = pinned(thread->record.copied_bytes);

	if (base < SENTINELS_END || used > MPI_COPIED_BYTES_MAX || bytes > MPI_COPIED_BYTES_MAX ||
	    pinned(used + bytes) > MPI_COPIED_BYTES_MAX ||
	    bpf_probe_read_user(thread->copied + used, bytes, (void *)(base + copy->offset)))
		return 0;
	thread->record.copied_bytes += MPI_PADDED(bytes);
	return bytes;
}

static __always_inline void copy_all(struct thread *thread, const struct mpi_plan *plan,
				     __u8 at_entry)
{
#pragma unroll
	for (int i = 0; i < MPI_COPIES_MAX; i++) {
		if (at_entry)
			thread->record.lengths[i] = 0;
		if (plan->copies[i].item_bytes && plan->copies[i].at_entry == at_entry)
			thread->record.lengths[i] = copy_memory(thread, &plan->copies[i]);
	}
}

/* At an entry: false if an exception or longjmp has left the last call. It may end with a jump. */
static __always_inline int is_inside_call(const struct thread *thread, struct registers *registers,
					  __u64 stack)
{
	if (stack == thread->entry_stack && registers->ip == thread->function_address)
		return 0;
#ifdef __TARGET_ARCH_arm64
	/* Where the outer call has saved its return address is not known. */
	if (stack < thread->entry_stack)
		return 1;
#endif
	return stack <= thread->entry_stack &&
	       return_address(registers, thread->entry_stack) == thread->return_address;
}

static __always_inline void note_left_call(const struct thread *thread)
{
	struct mpi_losses *lost = bpf_map_lookup_elem(&losses, &thread->process.slot);
	const struct mpi_plan *plan = bpf_map_lookup_elem(&plans, &thread->plan);

	if (lost && plan)
		lost->left_function = 1 + plan->function;
}

static __always_inline void enter(struct registers *registers, union probe_cookie cookie)
{
	__u64 ids = bpf_get_current_pid_tgid(), stack = boundary_stack(registers, cookie), counter;
	__u32 id = ids;
	struct thread *thread = bpf_map_lookup_elem(&threads, &id);
	const struct mpi_plan *plan;

	if (!thread)
		thread = add_thread(ids);
	if (!thread)
		return;
	if (thread->is_in_call && is_inside_call(thread, registers, stack))
		return;
	if (thread->is_in_call)
		note_left_call(thread);
	counter = read_counter(thread);
	if (thread->counter_at_return)
		thread->record.compute += counter - thread->counter_at_return;
	thread->is_in_call = 1;
	thread->plan = cookie.function;
	thread->function_address = registers->ip;
	thread->entry_stack = stack;
	thread->return_address = return_address(registers, stack);
	plan = bpf_map_lookup_elem(&plans, &thread->plan);
	if (plan && plan->is_recorded) {
		thread->record.copied_bytes = 0;
		read_arguments(thread->record.arguments, registers, stack, plan->argument_count);
		copy_all(thread, plan, 1);
	}
	thread->entry_ns = bpf_ktime_get_ns();
}

static __always_inline void add_to_total(const struct thread *thread, __u32 function, int is_timed)
{
	struct mpi_total_key key = { thread->process.slot, function };
	struct mpi_total *total = bpf_map_lookup_elem(&totals, &key);
	__u64 now_ns = bpf_ktime_get_ns();

	if (!total) {
		struct mpi_total first = { .first_ns = thread->entry_ns };

		bpf_map_update_elem(&totals, &key, &first, BPF_NOEXIST);
		total = bpf_map_lookup_elem(&totals, &key);
	}
	if (!total) {
		count_lost_call(key.slot);
		return;
	}
	__sync_fetch_and_add(&total->calls, 1);
	total->last_ns = now_ns;
	if (is_timed)
		__sync_fetch_and_add(&total->time_ns, now_ns - thread->entry_ns);
	else
		total->time_ns = MPI_TIME_UNKNOWN;
}

/* The loader looks by its own timer: waking it would interrupt the rank. */
static __always_inline void submit(struct thread *thread, const struct mpi_plan *plan)
{
	__u64 bytes;

	copy_all(thread, plan, 0);
	thread->record.function = plan->function;
	bytes = pinned(thread->record.copied_bytes);
	if (bytes > MPI_COPIED_BYTES_MAX ||
	    bpf_ringbuf_output(&records, &thread->record, sizeof(thread->record) + bytes,
			       BPF_RB_NO_WAKEUP))
		count_lost_record(&thread->record);
	thread->record.compute = 0;
}

static __always_inline void end_call(struct thread *thread, struct registers *registers,
				     union probe_cookie cookie)
{
	const struct mpi_plan *plan = bpf_map_lookup_elem(&plans, &thread->plan);

	thread->is_in_call = 0;
	if (!plan)
		return;
	add_to_total(thread, plan->function, !cookie.jumps_away);
	thread->record.result = cookie.jumps_away ? 0 : (__s32)return_value(registers, cookie);
	if (plan->is_recorded && (!plan->is_poll || thread->record.result ||
				  int_at(argument(thread, plan->poll_argument))))
		submit(thread, plan);
	thread->counter_at_return = read_counter(thread);
}

/* Inner calls come to these instructions too, lower on the stack. */
static __always_inline void leave(struct registers *registers, union probe_cookie cookie)
{
	__u32 id = bpf_get_current_pid_tgid();
	struct thread *thread = bpf_map_lookup_elem(&threads, &id);

	if (thread && thread->is_in_call &&
	    boundary_stack(registers, cookie) == thread->entry_stack &&
	    (!cookie.jumps_away || cookie.function == thread->plan))
		end_call(thread, registers, cookie);
}

SEC("uprobe")
int on_instruction(struct registers *registers)
{
	union probe_cookie cookie = probe_cookie(registers);

	if (cookie.enters)
		enter(registers, cookie);
	if (cookie.jumps_away || is_returning(registers, cookie))
		leave(registers, cookie);
	return 0;
}

static __always_inline int forget_thread(void)
{
	__u32 id = bpf_get_current_pid_tgid();

	bpf_map_delete_elem(&threads, &id);
	return 0;
}

SEC("raw_tp/sched_process_exit")
int on_task_exit(void *context)
{
	return forget_thread();
}

SEC("raw_tp/sched_process_exec")
int on_task_exec(void *context)
{
	return forget_thread();
}
