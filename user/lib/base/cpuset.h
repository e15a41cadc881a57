/* Sets of CPUs by the kernel's numbers. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "lib/base/buffer.h"

/* The most that Linux can be built for. */
#define CPUS_MAX 8192

#define CPUS_POSSIBLE_PATH "/sys/devices/system/cpu/possible"
#define CPUS_ONLINE_PATH "/sys/devices/system/cpu/online"

struct cpuset {
	uint64_t words[CPUS_MAX / 64];
};

#define cpuset_for_each(cpu, set) \
	for (int(cpu) = cpuset_next(set, 0); (cpu) >= 0; (cpu) = cpuset_next(set, (cpu) + 1))

static inline bool cpuset_has(const struct cpuset *set, int cpu)
{
	return set->words[cpu / 64] >> (cpu % 64) & 1;
}

static inline void cpuset_add(struct cpuset *set, int cpu)
{
	set->words[cpu / 64] |= 1ULL << (cpu % 64);
}

static inline void cpuset_remove(struct cpuset *set, int cpu)
{
	set->words[cpu / 64] &= ~(1ULL << (cpu % 64));
}

/* The lowest CPU from `first` on, or -1. */
int cpuset_next(const struct cpuset *set, int first);
size_t cpuset_count(const struct cpuset *set);

/* One more than the highest CPU. */
int cpuset_limit(const struct cpuset *set);

/* Reads a list such as 0,2,4-6. Empty text is the empty set. */
bool cpuset_parse(struct span text, struct cpuset *set);

/* Reads such a list from a file. On failure the set is empty and the result false. */
bool cpuset_read(const char *path, struct cpuset *set);

void cpuset_format(const struct cpuset *set, struct buffer *out);
