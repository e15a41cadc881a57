/* The counted CPUs: keeps each one's events open and its tick in phase, and takes its readings. */
#pragma once

#include <sys/types.h>

#include "sampler/sources/counters/event_set.h"
#include "sampler/sources/counters/tick.h"

struct counted_cpu {
	int number;
	bool shared_only; /* not asked for with -c, but it owns a socket's events, or may come to */
	bool shown; /* it has been online and wanted during the run */
	bool has_previous;
	bool has_latest;
	bool began_late; /* `previous` was taken after the interval's start */
	struct tick_slot *previous;
	struct tick_slot *latest;

	/* The rest is private. */
	bool open;
	bool is_owner; /* of a socket's events */
	bool failing; /* it could not be opened, and that has been said */
	bool tampered; /* another tool has written its counters' registers */
	unsigned stale_ticks;
	uint64_t user_ticks; /* of /proc/stat, when its counts of user mode last rose */
	uint64_t first_tick_ns; /* no tick in phase comes before this */
	uint64_t offset_ns; /* of its ticks from the boundary */
	int *fds;
	size_t *leaders; /* as event_set_open gives them */
};

struct counted_cpus {
	struct counted_cpu *items; /* by rising number */
	size_t count;
	size_t open_count;
	bool paused;
	bool yielded; /* the events are closed, but the ticks go on for the jobs' CPU time */
	struct phase phase;
	struct tick *tick;
	struct event_set *events;
	struct cpuset possible;

	/* The rest is private. */
	const struct source_config *cfg;
	bool awaits_cpu; /* one is offline, or could not be opened */
	unsigned owner_looks_due;
	size_t online_count;
	struct cpuset online;
	int online_fd;
	int stat_fd; /* -1 unless counts of user mode must be checked against /proc/stat */
	struct buffer text;
	bool checks_tampering;
	bool has_tampered; /* a CPU's counters, in the latest sample */
	pid_t likwid_pid;
};

#define for_each_cpu(cpu, cpus)                                                                 \
	for (struct counted_cpu * (cpu) = (cpus)->items; (cpu) < (cpus)->items + (cpus)->count; \
	     (cpu)++)

/*
 * Returns the first CPU that is asked for and online. `cpus` is freed even after a failure.
 * `events` must outlive it, and may be filled until cpus_start().
 */
int cpus_init(struct counted_cpus *cpus, const struct source_config *cfg, struct event_set *events,
	      struct error *err);
void cpus_free(struct counted_cpus *cpus);

/* Loads the BPF programs and, unless `cpus->paused`, opens the events. */
int cpus_start(struct counted_cpus *cpus, struct error *err);

/* One descriptor or -1 for each event. NULL unless this CPU's own events are open. */
const int *cpus_counter_fds(const struct counted_cpus *cpus, int number);

/* A sample is cpus_read(), then any use of the readings, then cpus_advance(). */
void cpus_read(struct counted_cpus *cpus, struct sampling *sample);
void cpus_advance(struct counted_cpus *cpus);

void cpus_set_phase(struct counted_cpus *cpus, uint64_t boundary_ns);

/* Between samples. */
void cpus_pause(struct counted_cpus *cpus);
void cpus_resume(struct counted_cpus *cpus);
void cpus_yield(struct counted_cpus *cpus);
void cpus_end_yield(struct counted_cpus *cpus);
