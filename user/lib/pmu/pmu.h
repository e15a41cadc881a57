/* The kernel's PMUs, as /sys/bus/event_source/devices describes them. */
#pragma once

#include "lib/pmu/group.h"

#define PMU_ROOT "/sys/bus/event_source/devices"
#define PMU_NAME_MAX 64

struct pmu {
	char name[PMU_NAME_MAX];
	char *path;
	uint32_t type;
	bool is_core;
	bool is_shared; /* it counts for a socket, a cache or a core, not for one CPU */
};

struct pmu_list {
	struct pmu *items; /* by name, with numbers in rising order */
	size_t count;
	size_t core_count; /* the kinds of core; 0 on a machine without hardware counters */
};

void pmu_list_read(const char *root, struct pmu_list *list);
void pmu_list_free(struct pmu_list *list);

/* As perf has it: "imc" and "uncore_imc" both stand for uncore_imc_0, uncore_imc_1 and so on. */
bool pmu_is_called(const struct pmu *pmu, struct span name);

/* Limits the event to the CPUs that the PMU lists, if it lists any. */
void pmu_set_cpus(const struct pmu *pmu, struct event *event);

/* Sets type, configs, scale and limit from terms such as "event=0x3c,inv" or "energy-pkg". */
int pmu_encode(const struct pmu *pmu, struct span terms, struct event *event, struct error *err);

/* True if one of the events that it names has this config. */
bool pmu_lists_config(const struct pmu *pmu, uint64_t config);
