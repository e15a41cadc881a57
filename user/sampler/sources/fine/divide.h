/* Divides a row's counts among its steps, by the words that ring_read() gave for its CPU. */
#pragma once

#include "sampler/sources/counters/cpus.h"
#include "sampler/sources/fine/ring.h"
#include "sampler/sources/traffic/readings.h"

struct cpu_words {
	const struct ring_config *cfg;
	struct steps *steps;
	int cpu;
	const uint64_t *words;
};

void divide_counts(const struct cpu_words *ticks, const struct counted_cpu *cpu,
		   const struct event_group *counted, size_t block);
void divide_traffic(const struct cpu_words *ticks, const struct traffic_reading *reading);
