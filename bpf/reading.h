/* A reading of this CPU's perf counters, as both kinds of tick take it: with and without jobs. */
#pragma once

#include "table.h"
#include "tick_slot.h"

#include <bpf/bpf_helpers.h>

const volatile __u32 event_count;
/* Some kernels refuse bpf_perf_event_read_value. */
const volatile __u32 reads_times;

/* The loader sizes both maps. This one is indexed by cpu * event_count + event. */
TABLE(counters, BPF_MAP_TYPE_PERF_EVENT_ARRAY, __u32, __u32, 0);

/* Indexed by cpu * TICK_WRITERS + writer. */
MAPPED_ARRAY(slots, struct tick_slot);

static __always_inline void read_event(__u32 index, struct bpf_perf_event_value *value,
				       __u64 now_ns)
{
	__s64 count;

	if (reads_times) {
		/* It zeroes the value if it fails. */
		bpf_perf_event_read_value(&counters, index, value, sizeof(*value));
		return;
	}
	/* Errors come as negative counts. The times only tell success; the loader has its own. */
	count = (__s64)bpf_perf_event_read(&counters, index);
	value->counter = count < 0 ? 0 : count;
	value->enabled = value->running = count < 0 ? 0 : now_ns;
}

/* Gives the slot that it has filled. The loader ignores it until `*sum` is stored as its checksum.
 */
static __always_inline struct tick_slot *fill_slot(enum tick_writer writer, __u64 *sum)
{
	__u32 cpu = bpf_get_smp_processor_id(), key = cpu * TICK_WRITERS + writer;
	struct tick_slot *slot = bpf_map_lookup_elem(&slots, &key);
	__u64 now_ns = bpf_ktime_get_ns(), checksum = now_ns;

	if (!slot)
		return NULL;
	for (__u32 i = 0; i < event_count && i < TICK_EVENTS_MAX; i++) {
		read_event(cpu * event_count + i, &slot->events[i], now_ns);
		checksum = tick_checksum_add(checksum, &slot->events[i]);
	}
	slot->time_ns = now_ns;
	*sum = checksum;
	return slot;
}

static __always_inline void read_counters(enum tick_writer writer)
{
	__u64 checksum;
	struct tick_slot *slot = fill_slot(writer, &checksum);

	if (slot)
		slot->checksum = checksum;
}
