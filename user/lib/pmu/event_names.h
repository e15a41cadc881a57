/* Names of events: perf's generic ones, our tables', and libpfm4's. */
#pragma once

#include <linux/perf_event.h>

#include "lib/base/error.h"
#include "lib/base/nearest.h"
#include "lib/pmu/cpu_model.h"

/* A row of a table under data/events. */
struct table_row {
	struct span name;
	struct span models;
	struct span code; /* events as perf writes them, joined by + */
	struct span witness; /* its name in Linux's tables, after MODEL/ if in another model's */
};

/* The table of the model's vendor, and the way to walk it. */
struct span event_table(const struct cpu_model *model);
bool event_table_take(struct span *rest, struct table_row *row);

/* The row with this name, in any case, that holds for the model. */
bool event_table_find(const struct cpu_model *model, const char *name, struct table_row *row);

/* Sets type and config for a generic name, in any case and with _ for -. */
bool generic_event_find(const char *name, struct perf_event_attr *attr);

/* Offers the generic names and those of the model's table. */
void event_names_offer(const struct cpu_model *model, struct nearest *nearest);

/* Sets type and configs for libpfm4's EVENT:UMASK on this machine. */
int libpfm_encode(const char *name, struct perf_event_attr *attr, struct error *err);
