/* At each tick of a CPU's fine timer, appends its counters and traffic to that CPU's ring. */
#include "fine_slot.h"
#include "reading.h"
#include "table.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

const volatile __u32 keeps_waits;
const volatile __u32 interface_count;
const volatile __u32 cpu_limit;
const volatile __u32 capacity;
const volatile __u64 reading_max_ns;

/* The traffic programs' own. */
TABLE(traffic, BPF_MAP_TYPE_ARRAY, __u32, struct traffic_slot, 1);

/* The loader sizes both. This one is indexed by CPU. */
MAPPED_ARRAY(heads, struct fine_head);

/* Indexed by cpu * capacity + place. */
MAPPED_ARRAY(rings, struct fine_slot);

static __always_inline void put(struct fine_slot *slot, __u32 *words, __u64 *checksum, __u64 word)
{
	slot->words[(*words)++] = word;
	*checksum = fine_checksum_add(*checksum, word);
}

/* `number` is the tick's, among those of its CPU. */
static __always_inline void take_reading(struct fine_slot *slot, __u32 cpu, __u64 number)
{
	__u64 now_ns = bpf_ktime_get_ns(), checksum = fine_checksum_add(number, now_ns);
	__u32 words = 0;

	for (__u32 i = 0; i < event_count && i < TICK_EVENTS_MAX; i++) {
		struct bpf_perf_event_value value;

		read_event(cpu * event_count + i, &value, now_ns);
		put(slot, &words, &checksum, value.counter);
		if (keeps_waits)
			put(slot, &words, &checksum, value.enabled - value.running);
	}
	for (__u32 i = 0; i < interface_count && i < TRAFFIC_INTERFACES_MAX; i++) {
		__u32 key = traffic_slot_index(i, cpu, cpu_limit);
		const struct traffic_slot *counts = bpf_map_lookup_elem(&traffic, &key);

		if (!counts)
			return;
		for (int direction = 0; direction < TRAFFIC_DIRECTIONS; direction++) {
			put(slot, &words, &checksum, counts->counts[direction].bytes);
			put(slot, &words, &checksum, counts->counts[direction].packets);
		}
	}
	slot->time_ns = now_ns;
	slot->checksum = checksum;
}

SEC("perf_event")
int on_fine_tick(void *ctx)
{
	__u32 cpu = bpf_get_smp_processor_id(), key = cpu;
	struct fine_head *head = bpf_map_lookup_elem(&heads, &key);
	struct fine_slot *slot;

	if (!head)
		return 0;
	key = cpu * capacity + head->count % capacity;
	slot = bpf_map_lookup_elem(&rings, &key);
	if (!slot)
		return 0;
	take_reading(slot, cpu, head->count);
	/* A hypervisor or firmware held the CPU up, so the counts may be later than their time. */
	if (bpf_ktime_get_ns() - slot->time_ns > reading_max_ns)
		take_reading(slot, cpu, head->count);
	head->count++;
	return 0;
}
