/* The loader's side of bpf/tick.bpf.c: a timer on each CPU, and the readings that it leaves. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "lib/base/error.h"
#include "tick_slot.h"

struct bpf_map;
struct bpf_program;
struct tick;

/* `cpu_limit` is one more than the highest possible CPU. NULL on failure. */
struct tick *tick_new(int cpu_limit, size_t event_count, uint64_t interval_ns, struct error *err);
void tick_free(struct tick *tick);

/* The size of a struct tick_slot with all its events. */
size_t tick_slot_bytes(const struct tick *tick);

/* False where the kernel gives BPF no enabled and running times. */
bool tick_reads_times(const struct tick *tick);

/* Those of another object built on bpf/reading.h. */
struct tick_programs {
	const struct bpf_program *on_tick, *on_demand;
	void (*stopped)(void *context, int cpu); /* after tick_stop(); may be NULL */
	void *context;
};

/* Gives such an object our maps, before it is loaded. */
int tick_share_maps(const struct tick *tick, struct bpf_map *counters, struct bpf_map *slots);

/* NULL goes back to our own. Running timers start again, at any phase. Fails with errno set. */
int tick_use_programs(struct tick *tick, const struct tick_programs *programs);

/* Has the program read this perf event; -1 for none. Fails with errno set. */
int tick_set_counter(struct tick *tick, int cpu, size_t event, int fd);

/* Starts a CPU's timer, at any phase. Fails with errno set. */
int tick_start(struct tick *tick, int cpu);
void tick_stop(struct tick *tick, int cpu);

/* Makes the next tick come one interval from now. */
void tick_restart(struct tick *tick, int cpu);

/* False once the CPU has been offline, which silently ends all its perf events. */
bool tick_is_alive(const struct tick *tick, int cpu);

/* Copies the reading of the CPU's latest tick. False if it is being written. */
bool tick_latest(const struct tick *tick, int cpu, struct tick_slot *reading);

/* Interrupts the CPU for a reading now. False if that cannot be done. */
bool tick_force(const struct tick *tick, int cpu, struct tick_slot *reading);
