/*
 * Where a job's time went in one interval. Its wait for a CPU is shared out among the causes, each
 * of which gets no more than the CPU time that it kept from the job.
 */
#pragma once

#include "report/diagnosis/node_interval.h"

/* Each is in seconds of a thread or a core. */
enum time_kind {
	/* Parts of the time that it wanted to run. */
	TIME_NEIGHBOUR,
	TIME_THROTTLED,
	TIME_PINNING,
	TIME_CROWDED,
	TIME_STEAL, /* counted as running */
	/* Times besides. */
	TIME_BLOCKED,
	TIME_IDLE, /* of its cores, with none of the above to explain it */
	TIME_KINDS,
};

/* One of the CPUs that the job ran on or could use. */
struct core_split {
	int cpu;
	bool is_usable;
	double run_s, wait_s;
	double others_s, idle_s; /* in the job's time; unknown without /proc/stat */
	double lost_s[TIME_KINDS]; /* for TIME_PINNING, on the cores that it left unused */
};

/* All zero is valid. It keeps its memory from call to call. */
struct time_split {
	double elapsed_s, run_s, wait_s;
	double lost_s[TIME_KINDS]; /* unknown where the record lacks the evidence */
	bool is_pinned; /* the process that waited most could not use all its cores */
	bool was_blocked; /* as the interval began */
	size_t usable_count; /* 0 if unknown */
	bool is_allocated; /* else the usable CPUs are those of its affinity */
	struct core_split *cores;
	size_t core_count, core_capacity;
};

/* What one interval of a job leaves for its next. It starts as zero. */
struct split_carry {
	double blocked_threads;
	double early_wait_s; /* counted as throttled time before the kernel booked it as a wait */
};

/* False if the record lacks the job's CPU time. */
bool time_split_make(struct time_split *split, const struct node_interval *node,
		     const struct job_interval *job, struct split_carry *carry);
