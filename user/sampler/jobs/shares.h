/* Shares one CPU's counts of an interval out among the jobs that ran there. */
#pragma once

#include "sampler/jobs/job_table.h"

/* What is the same for all CPUs. */
struct sharing {
	const struct job_event *events;
	size_t event_count;
	const struct job_table *table;
	struct job *other;
};

struct cpu_interval {
	int cpu;
	const struct tick_slot *previous, *latest; /* either is NULL if there is none */
	const struct value *counts; /* the node's on this CPU, by the fields of a job */
	const struct cell_entry *cells; /* by cgroup */
	size_t cell_count;
};

/*
 * Adds to the jobs' counts and CPU times; `other` gets the rest. CPUs must come in rising order.
 * Returns the time for which the kernel had no cell left.
 */
uint64_t share_out(const struct sharing *sharing, const struct cpu_interval *interval);
