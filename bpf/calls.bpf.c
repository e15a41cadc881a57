/* Counts and times calls. Each thread has a stack of its calls in progress. */
#include "calls_slots.h"
#include "table.h"
#include "uprobes.h"

#include <linux/bpf.h>
#include <stdbool.h>

char LICENSE[] SEC("license") = "Dual BSD/GPL";

/* Calls that one return can end: a function and those that jumped to it. */
#define TAIL_CALLS_MAX 8
#define DIRECT_STACKS 256

const volatile __u32 function_count;
const volatile __u32 histogram_copies; /* one a CPU, unless that would take too much memory */
const volatile __u32 failure_rule;

struct frame {
	__u64 sp, start_ns, return_address;
	__u32 region;
	__u16 function;
	bool may_jump_away, has_jumped_away; /* only its caller's probe can end one that has */
};

struct stack {
	__u64 depth;
	__u32 owner; /* of a direct stack, or 0 */
	struct frame frames[CALLS_DEPTH_MAX];
};

/* A thread that finds the one at its id free has no need to look in a hash table at every probe. */
TABLE(direct_stacks, BPF_MAP_TYPE_ARRAY, __u32, struct stack, DIRECT_STACKS);
/* Those that are taken. Linux 5.10 has no atomic exchange to claim one with. */
TABLE(claims, BPF_MAP_TYPE_HASH, __u32, __u32, DIRECT_STACKS);
/* The loader sizes the rest. */
TABLE(stacks, BPF_MAP_TYPE_HASH, __u32, struct stack, 0);
TABLE(reaches, BPF_MAP_TYPE_HASH, __u32, __u8, 0);

/* Both are indexed by copy * function_count + function. */
MAPPED_ARRAY(totals, struct call_totals);
MAPPED_ARRAY(histograms, struct call_histogram);

static struct stack empty_stack;

/* The adds to these are atomic, because a program can be preempted by another on its CPU. */
static __always_inline struct call_totals *totals_of(__u32 function)
{
	__u32 key = bpf_get_smp_processor_id() * function_count + function;

	return bpf_map_lookup_elem(&totals, &key);
}

static __always_inline struct stack *stack_of(__u32 thread)
{
	__u32 index = thread % DIRECT_STACKS;
	struct stack *stack = bpf_map_lookup_elem(&direct_stacks, &index);

	return stack && stack->owner == thread ? stack : bpf_map_lookup_elem(&stacks, &thread);
}

static __always_inline struct frame *top_of(struct stack *stack)
{
	__u64 index = *(volatile __u64 *)&stack->depth - 1;

	if (index >= CALLS_DEPTH_MAX)
		return NULL;
	/* Or the compiler would form the address before the check, which the verifier refuses. */
	barrier_var(index);
	return &stack->frames[index % CALLS_DEPTH_MAX];
}

static __always_inline bool can_reach(const struct frame *frame, union probe_cookie cookie)
{
	__u32 key = reach_key(cookie.region, frame->function);

	return frame->region == cookie.region || bpf_map_lookup_elem(&reaches, &key);
}

/* Functions that are not static are checked by the verifier only once. */
__noinline int count_lost(__u32 function)
{
	struct call_totals *sums = totals_of(function);

	if (sums)
		__sync_fetch_and_add(&sums->lost, 1);
	return 0;
}

__noinline int add_stack(__u32 thread)
{
	__u32 index = thread % DIRECT_STACKS;
	struct stack *stack = bpf_map_lookup_elem(&direct_stacks, &index);

	if (stack && bpf_map_update_elem(&claims, &index, &thread, BPF_NOEXIST) == 0)
		stack->owner = thread;
	else
		bpf_map_update_elem(&stacks, &thread, &empty_stack, BPF_NOEXIST);
	return 0;
}

__noinline int count_return(__u32 function, __u64 ns, __u64 value)
{
	__u32 key = bpf_get_smp_processor_id() % histogram_copies * function_count + function;
	struct call_histogram *histogram = bpf_map_lookup_elem(&histograms, &key);
	struct call_totals *sums = totals_of(function);
	__u64 bucket = histogram_bucket(ns);

	if (!histogram || !sums)
		return 0;
	if (ns > sums->max_ns)
		sums->max_ns = ns;
	if (~ns > sums->inverted_min_ns)
		sums->inverted_min_ns = ~ns;
	__sync_fetch_and_add(&sums->sum_ns, ns);
	if (bucket >= HISTOGRAM_BUCKETS)
		bucket = HISTOGRAM_BUCKETS - 1;
	__sync_fetch_and_add(&histogram->counts[bucket], 1);
	if ((failure_rule == FAIL_NEGATIVE && (int)value < 0) ||
	    (failure_rule == FAIL_NONZERO && (int)value) || (failure_rule == FAIL_NULL && !value))
		__sync_fetch_and_add(&sums->failed, 1);
	return 0;
}

/* Calls deeper than the stack pointer were left by longjmp, an exception or an unseen return. */
__noinline int drop_deeper_than(__u32 thread, __u64 sp)
{
	struct stack *stack = stack_of(thread);

	for (int i = 0; stack && i < CALLS_DEPTH_MAX; i++) {
		struct frame *top = top_of(stack);

		if (!top || top->sp >= sp)
			break;
		count_lost(top->function);
		stack->depth--;
	}
	return 0;
}

static __always_inline struct frame *live_top_of(struct stack *stack, __u32 thread, __u64 sp)
{
	struct frame *top = top_of(stack);

	if (!top || top->sp >= sp)
		return top;
	drop_deeper_than(thread, sp);
	return top_of(stack);
}

/* True if the call in `top`, at the same depth, can have jumped to where a new one begins. */
static __always_inline bool is_tail_call(const struct frame *top, const struct frame *call,
					 union probe_cookie cookie)
{
	return top->return_address == call->return_address && top->function != call->function &&
	       !top->has_jumped_away && can_reach(top, cookie);
}

static __always_inline void enter(struct registers *registers, __u32 thread,
				  union probe_cookie cookie)
{
	struct frame call = { .sp = boundary_stack(registers, cookie),
			      .function = cookie.function,
			      .may_jump_away = cookie.jumps_away,
			      .region = cookie.region };
	struct call_totals *sums = totals_of(call.function);
	struct stack *stack = stack_of(thread);
	struct frame *top;
	__u64 depth;

	if (sums)
		__sync_fetch_and_add(&sums->entered, 1);
	if (!stack) {
		add_stack(thread);
		stack = stack_of(thread);
	}
	if (!stack) {
		count_lost(call.function);
		return;
	}
	call.return_address = return_address(registers, call.sp);
	top = live_top_of(stack, thread, call.sp);
	if (top && top->sp == call.sp && !is_tail_call(top, &call, cookie)) {
		/* A probed caller's next call is of one that may jump away, and clears the rest. */
		if (top->may_jump_away && !call.may_jump_away &&
		    top->return_address == call.return_address)
			top->has_jumped_away = true;
		else
			drop_deeper_than(thread, call.sp + 1);
	}
	depth = *(volatile __u64 *)&stack->depth;
	if (depth >= CALLS_DEPTH_MAX) {
		count_lost(call.function);
		return;
	}
	call.start_ns = bpf_ktime_get_ns();
	stack->frames[depth] = call;
	stack->depth = depth + 1;
}

static __always_inline void leave(struct registers *registers, __u32 thread,
				  union probe_cookie cookie)
{
	__u64 now_ns = bpf_ktime_get_ns(), sp = boundary_stack(registers, cookie);
	__u64 here = pinned(registers->ip), value = return_value(registers, cookie);
	__u64 address = cookie.has_returned ? here : return_address(registers, sp);
	struct stack *stack = stack_of(thread);

	if (!stack || !live_top_of(stack, thread, sp))
		return;
	for (int i = 0; i < TAIL_CALLS_MAX; i++) {
		struct frame *top = top_of(stack);

		if (!top || top->sp != sp || top->return_address != address ||
		    (!cookie.has_returned && (top->has_jumped_away || !can_reach(top, cookie))))
			return;
		count_return(top->function, now_ns - top->start_ns, value);
		stack->depth--;
	}
}

SEC("uprobe")
int on_instruction(struct registers *registers)
{
	union probe_cookie cookie = probe_cookie(registers);
	__u32 thread = bpf_get_current_pid_tgid();

	if (cookie.enters)
		enter(registers, thread, cookie);
	if (is_returning(registers, cookie))
		leave(registers, thread, cookie);
	return 0;
}

static __always_inline int end_thread(__u32 thread)
{
	struct stack *stack = stack_of(thread);
	__u32 index = thread % DIRECT_STACKS;

	if (!stack)
		return 0;
	drop_deeper_than(thread, ~0ULL);
	if (stack->owner) {
		stack->owner = 0;
		bpf_map_delete_elem(&claims, &index);
	} else {
		bpf_map_delete_elem(&stacks, &thread);
	}
	return 0;
}

SEC("raw_tp/sched_process_exit")
int on_thread_exit(void *ctx)
{
	return end_thread(bpf_get_current_pid_tgid());
}

/* The second argument is the id that the thread had before. */
SEC("raw_tp/sched_process_exec")
int on_exec(struct bpf_raw_tracepoint_args *ctx)
{
	return end_thread(ctx->args[1]);
}
