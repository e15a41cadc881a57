/* Timers that run a BPF program on each of some CPUs. */
#pragma once

#include "lib/base/cpuset.h"
#include "lib/base/error.h"

struct bpf_program;

/* One running timer. Gives its descriptor, or -1 with errno set. */
int cpu_timer_open(int cpu, uint64_t period_ns, const struct bpf_program *program);

struct cpu_timer {
	int fd;
	bool wants_phase;
	uint64_t alive_ns; /* its start; the user moves this on to its latest tick */
};

/* Set the first three members. They may be stopped without a start. */
struct cpu_timers {
	struct cpuset cpus; /* those that have a timer while they are online */
	uint64_t period_ns;
	const struct bpf_program *program;
	struct cpu_timer *items; /* by CPU */
	bool wants_phase; /* a timer has started at any phase */
};

/* Stop them even after a failure. `purpose` is for its message. */
int cpu_timers_start(struct cpu_timers *timers, const char *purpose, struct error *err);
void cpu_timers_stop(struct cpu_timers *timers);

/* Starts those anew that have been silent for so long. False if one had died with its CPU. */
bool cpu_timers_revive(struct cpu_timers *timers, uint64_t now_ns, uint64_t silence_ns);

/* Makes the timers that want it tick one period from now. */
void cpu_timers_set_phase(struct cpu_timers *timers);
