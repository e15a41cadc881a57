/* What bpf/fine.bpf.c stores, and user/sampler/sources/fine/ring.c reads from the mapped arrays. */
#pragma once

#include <linux/types.h>

#include "traffic_slot.h"

#define FINE_WORDS_PER_INTERFACE (sizeof(struct traffic_slot) / sizeof(__u64))

/* A CPU's ticks so far. It has a pair of cache lines to itself. */
struct fine_head {
	__u64 count;
	__u64 unused[15];
};

/*
 * One tick of one CPU; tick N is in place N % capacity of that CPU's ring. The words are
 * cumulative: each event's count and, if that is kept, its time waiting for a counter; then a
 * struct traffic_slot for each interface.
 */
struct fine_slot {
	__u64 time_ns; /* CLOCK_MONOTONIC */
	__u64 checksum; /* the tick's number with the time and each word folded in; see tick_slot.h
			 */
	__u64 words[];
};

static inline __u64 fine_checksum_add(__u64 checksum, __u64 word)
{
	checksum = (checksum + word) * 0x9e3779b97f4a7c15;
	return checksum ^ checksum >> 32;
}
