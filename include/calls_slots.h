/* What `bpfsample calls` and its BPF programs share. */
#pragma once

#include <linux/types.h>

#define CALLS_FUNCTIONS_MAX 4096
#define CALLS_DEPTH_MAX 256

enum failure_rule { FAIL_UNKNOWN, FAIL_NEGATIVE, FAIL_NONZERO, FAIL_NULL };

/*
 * A cookie holds the function that starts at its probe, if one does, these flags, and the number
 * of the region of code that the probe is in.
 */
#define COOKIE_FUNCTION_MASK 0xffff
#define COOKIE_ENTERS (1 << 16)
#define COOKIE_RETURNS (1 << 17) /* the instruction is a return */
#define COOKIE_DIVERTS (1 << 18) /* a return probe will tell the function's end */
#define COOKIE_REGION_SHIFT 20

/* Says that a function can get to a region by jumps alone, so that it may return from there. */
static inline __u64 reach_key(__u64 cookie_of_region, __u32 function)
{
	return cookie_of_region >> COOKIE_REGION_SHIFT << COOKIE_REGION_SHIFT | function;
}

/* One for each CPU and function. */
struct call_totals {
	__u64 entered;
	__u64 lost; /* known never to be timed */
	__u64 failed;
	__u64 sum_ns, max_ns;
	__u64 inverted_min_ns; /* so that 0 means none */
} __attribute__((aligned(64)));

/* 32 buckets to each doubling, up to 2^46 ns, which is 19 hours. */
#define HISTOGRAM_STEP_BITS 5
#define HISTOGRAM_BUCKETS ((46 - HISTOGRAM_STEP_BITS + 1) << HISTOGRAM_STEP_BITS)

struct call_histogram {
	__u64 counts[HISTOGRAM_BUCKETS];
};

/* Without branches, each of which would double the verifier's work. */
static inline __u64 histogram_bucket(__u64 ns)
{
	__u64 rest = ns >> HISTOGRAM_STEP_BITS, shift = 0;

	for (__u64 bits = 32; bits; bits /= 2) {
		__u64 step = (-(rest >> bits) >> 63) * bits;

		rest >>= step;
		shift += step;
	}
	return (shift << HISTOGRAM_STEP_BITS) + (ns >> shift);
}

/* The least duration that falls into a bucket. */
static inline __u64 histogram_floor_ns(__u64 bucket)
{
	__u64 doublings = bucket >> HISTOGRAM_STEP_BITS, shift = doublings ? doublings - 1 : 0;

	return (bucket - (shift << HISTOGRAM_STEP_BITS)) << shift;
}
