/* All sources together, in the order of a record's lines. */
#pragma once

#include "sampler/sources/source.h"

extern const struct source_ops counters_source, traffic_source, verbatim_source, memory_source,
	disks_source, pressure_source, ports_source, own_cost_source;

struct sources;

/*
 * With `problems` NULL, the first source that fails makes this fail. Otherwise each failure goes
 * to that list and into `err`, whose cause stays empty if there is none.
 */
struct sources *sources_open(const struct source_config *cfg, struct run *run,
			     struct checklist *problems, struct error *err);
void sources_close(struct sources *sources);

/* Each of these calls the operation of that name in every source that has it. */
void sources_announce(struct sources *sources);
void sources_sample(struct sources *sources, struct sampling *sample);
void sources_notified(struct sources *sources);
void sources_set_phase(struct sources *sources, uint64_t boundary_ns);
struct phase sources_phase(struct sources *sources);
void sources_check(struct sources *sources, struct checklist *list);
