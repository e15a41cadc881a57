/* From a group's definition to its schema and perf events on one machine. */
#pragma once

#include "lib/pmu/definition.h"
#include "lib/pmu/event.h"

/* On success the caller owns `*group`. */
enum event_result group_build(const struct machine *machine, const char *name,
			      const struct definition *def, struct group **group,
			      struct error *err);
