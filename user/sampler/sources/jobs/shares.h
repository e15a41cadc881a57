/* Shares one CPU's counts of an interval out among the jobs that ran there. */
#pragma once

#include "sampler/sources/counters/cpus.h"
#include "sampler/sources/jobs/account.h"
#include "sampler/sources/jobs/tracker.h"

static inline bool has_both_readings(const struct counted_cpu *cpu)
{
	return cpu->shown && cpu->has_previous && cpu->has_latest;
}

/* What is the same for all CPUs. */
struct sharing {
	const struct job_event *events;
	size_t event_count, field_count;
	const struct job_table *table;
	struct job_account *other;
};

struct cpu_interval {
	const struct counted_cpu *cpu;
	const struct value *counts; /* the node's on this CPU, by the fields of a job */
	const struct accumulator_entry *accumulators; /* by cgroup */
	size_t accumulator_count;
};

/*
 * Adds to the jobs' counts and CPU times; `other` gets the rest. CPUs must come in rising order.
 * Returns the time for which the kernel had no accumulator left.
 */
uint64_t share_out(const struct sharing *sharing, const struct cpu_interval *interval);
