/* What events are resolved for: this machine, or a CPU model on paper. */
#pragma once

#include "lib/pmu/cpu_model.h"
#include "lib/pmu/pmu.h"

struct machine {
	const struct cpu_model *model;
	struct pmu_list pmus;
	bool on_paper; /* there are no PMUs to look at, and every event is taken to exist */
	bool user_only;
	bool smt_active;
	/* Gives 0 if the event counts, or an errno. NULL: nothing is tried. */
	int (*try_event)(const struct perf_event_attr *attr, int cpu);
};

enum event_result {
	EVENT_OK,
	EVENT_UNKNOWN, /* no such name */
	EVENT_ABSENT, /* this machine cannot count it */
	EVENT_NO_PMU, /* this machine has no hardware counters at all */
	EVENT_FAILED, /* wrong as written, or no privilege: no reason to try another */
};

#define AUTO_MACHINE __attribute__((cleanup(machine_free)))

struct machine machine_detect(bool user_only);
void machine_free(struct machine *machine);

/* group_resolve() for any machine, with the reason for a failure. `*group` is then NULL. */
enum event_result group_resolve_on(const struct machine *machine, const char *argument,
				   struct group **group, struct error *err);

/* Cause and cure for a machine without hardware counters. Returns -1. */
int no_pmu_error(struct error *err);
