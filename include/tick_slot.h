/* What bpf/tick.bpf.c stores, and user/sampler/sources/counters/tick.c reads from the mapped array.
 */
#pragma once

#include <linux/bpf.h>
#include <linux/types.h>

/* Events of all groups together. */
#define TICK_EVENTS_MAX 256

/* A tick can interrupt a forced read, so each has a slot of its own on every CPU. */
enum tick_writer { TICK_TIMER, TICK_FORCED, TICK_WRITERS };

/* Written only by its own CPU. The loader rounds its size up to whole cache lines. */
struct tick_slot {
	__u64 time_ns; /* CLOCK_MONOTONIC */
	__u64 checksum;
	struct bpf_perf_event_value events[]; /* cumulative; all zero where the read failed */
};

/*
 * The checksum is the time with every event folded in; a slot that does not match it is half
 * written. A sequence number would need memory barriers on arm64, and BPF has none on Linux 5.10.
 */
static inline __u64 tick_checksum_add(__u64 checksum, const struct bpf_perf_event_value *event)
{
	const __u64 odd = 0x9e3779b97f4a7c15;

	checksum =
		((checksum * odd + event->counter) * odd + event->enabled) * odd + event->running;
	return checksum ^ checksum >> 32;
}
