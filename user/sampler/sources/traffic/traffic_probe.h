/* The loader's side of bpf/traffic.bpf.c. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "lib/base/error.h"
#include "sampler/sources/traffic/links.h"
#include "traffic_slot.h"

struct tap;

/* Loads the programs without attaching them. NULL on failure. */
struct tap *tap_new(int cpu_limit, struct error *err);
void tap_free(struct tap *tap);

/* Counts the link's packets in `slot` from now on. False if the table has no room for it. */
bool tap_watch(struct tap *tap, const struct link *link, unsigned slot);
void tap_unwatch(struct tap *tap, int ifindex);

/* While detached, the programs cost a packet nothing. */
int tap_set_attached(struct tap *tap, bool attached, struct error *err);

/* Cumulative, whatever interfaces have had the slot. */
struct traffic_slot tap_read(const struct tap *tap, int cpu, unsigned slot);

/* How often the kernel has skipped a program because it was running on that CPU already. */
uint64_t tap_recursion_misses(const struct tap *tap);
