/* The loader's side of bpf/traffic.bpf.c. */
#pragma once

#include "lib/bpf/mapped.h"
#include "sampler/sources/traffic/links.h"
#include "traffic_slot.h"

/* All zero is valid to close. */
struct traffic_probe {
	struct traffic_bpf *bpf;
	struct mapped_array slots;
	int slots_fd;
	uint32_t cpu_limit;
	bool attached;
};

/* Loads the programs without attaching them. Close it even after a failure. */
int traffic_probe_open(struct traffic_probe *probe, int cpu_limit, struct error *err);
void traffic_probe_close(struct traffic_probe *probe);

/* Counts the link's packets in `slot` from now on. False if the table has no room for it. */
bool traffic_probe_watch(struct traffic_probe *probe, const struct link *link, unsigned slot);
void traffic_probe_unwatch(struct traffic_probe *probe, int ifindex);

/* While detached, the programs cost a packet nothing. */
int traffic_probe_set_attached(struct traffic_probe *probe, bool attached, struct error *err);

/* Cumulative, whatever interfaces have had the slot. */
struct traffic_slot traffic_probe_read(const struct traffic_probe *probe, int cpu, unsigned slot);

/* How often the kernel has skipped a program because it was running on that CPU already. */
uint64_t traffic_probe_recursion_misses(const struct traffic_probe *probe);
