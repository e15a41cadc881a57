/* What bpf/traffic.bpf.c and user/sampler/sources/traffic/traffic_probe.c share through mapped
 * memory. */
#pragma once

#include <linux/types.h>

#define TRAFFIC_INTERFACES_MAX 64

/* An interface is in one of the ways of bucket ifindex % TRAFFIC_BUCKETS. */
#define TRAFFIC_BUCKETS 128
#define TRAFFIC_WAYS 4

/* The loader stores it as one word, so that a packet never sees half of it. */
union traffic_watch {
	struct {
		__u32 ifindex; /* 0 if the way is free */
		__u16 slot;
		__u8 receive_header_bytes; /* taken off by the driver before the tracepoint */
		__u8 transmit_padding_bytes; /* in the buffer at the tracepoint, but never sent */
	};
	__u64 word;
};

struct traffic_count {
	__u64 bytes;
	__u64 packets;
};

enum traffic_direction { TRAFFIC_RECEIVE, TRAFFIC_TRANSMIT, TRAFFIC_DIRECTIONS };

struct traffic_slot {
	struct traffic_count counts[TRAFFIC_DIRECTIONS];
};

/*
 * A CPU has a pair of cache lines to itself, as x86 fetches them in pairs, and the next CPU's
 * follow: reading an interface on many CPUs then touches few pages.
 */
static inline __u32 traffic_slot_index(__u32 slot, __u32 cpu, __u32 cpu_limit)
{
	const __u32 together = 128 / sizeof(struct traffic_slot);

	return (slot / together * cpu_limit + cpu) * together + slot % together;
}
