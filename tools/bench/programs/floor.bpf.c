/* Programs that do nothing: the least that any BPF tool must pay. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#define CLOCK_MONOTONIC 1
#define TIMER_ABSOLUTE_AND_PINNED 3 /* Linux 6.7 */

char LICENSE[] SEC("license") = "Dual BSD/GPL";

struct periodic {
	struct bpf_timer timer;
	__u64 due_ns;
	__u64 period_ns;
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct periodic);
} timers SEC(".maps");

SEC("?tp_btf")
int on_tracepoint(void *ctx)
{
	return 0;
}

SEC("?raw_tp")
int on_demand(void *ctx)
{
	return 0;
}

static int on_timer(void *map, __u32 *key, struct periodic *periodic)
{
	periodic->due_ns += periodic->period_ns;
	bpf_timer_start(&periodic->timer, periodic->due_ns, TIMER_ABSOLUTE_AND_PINNED);
	return 0;
}

/* Tracing programs may not have timers. The period in us comes as the packet's mark. */
SEC("?tc")
int start_timer(struct __sk_buff *skb)
{
	struct periodic *periodic = bpf_map_lookup_elem(&timers, &(__u32){ 0 });

	if (!periodic)
		return 1;
	periodic->period_ns = skb->mark * 1000ULL;
	periodic->due_ns = bpf_ktime_get_ns();
	return bpf_timer_init(&periodic->timer, &timers, CLOCK_MONOTONIC) ||
	       bpf_timer_set_callback(&periodic->timer, on_timer) ||
	       bpf_timer_start(&periodic->timer, periodic->due_ns, TIMER_ABSOLUTE_AND_PINNED);
}
