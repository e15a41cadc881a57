/* The loader's side of bpf/fine.bpf.c: a fine timer on each CPU, and the ring that it fills. */
#pragma once

#include "fine_slot.h"
#include "lib/bpf/cpu_timers.h"
#include "lib/bpf/mapped.h"
#include "lib/model/steps.h"
#include "sampler/sources/counters/tick.h"

struct ring_config {
	uint64_t step_ns;
	size_t capacity; /* of each CPU, in ticks */
	int cpu_limit;
	struct cpuset cpus; /* those that get a timer while they are online */
	const struct tick *tick; /* has the counters; NULL without */
	size_t event_count;
	bool keeps_waits;
	int traffic_fd; /* the traffic programs' slots; needed if there are interfaces */
	size_t interface_count;
};

static inline size_t ring_event_word(const struct ring_config *cfg, size_t event)
{
	return event * (1 + cfg->keeps_waits);
}

static inline size_t ring_interface_word(const struct ring_config *cfg, size_t slot)
{
	return ring_event_word(cfg, cfg->event_count) + slot * FINE_WORDS_PER_INTERFACE;
}

static inline size_t ring_word_count(const struct ring_config *cfg)
{
	return ring_interface_word(cfg, cfg->interface_count);
}

static inline size_t ring_slot_bytes(const struct ring_config *cfg)
{
	return sizeof(struct fine_slot) + ring_word_count(cfg) * sizeof(uint64_t);
}

struct ring {
	struct ring_config cfg;
	struct cpu_timers timers;
	struct fine_bpf *bpf;
	struct mapped_array heads, rings;
	uint64_t *words;
	size_t word_capacity;
	uint64_t next[]; /* by CPU: the number of the first tick that is still to be given */
};

/* Starts the timers, at any phase. NULL on failure. */
struct ring *ring_new(const struct ring_config *cfg, struct error *err);
void ring_free(struct ring *ring);

/*
 * Adds the CPU's new ticks to `steps`, and gives their words, one tick's after the other's, valid
 * until the next call. Those after `keep_ns` will be given once more.
 */
const uint64_t *ring_read(struct ring *ring, int cpu, uint64_t keep_ns, struct steps *steps);
