/* All sources together, in the order of a record's lines. No source includes this. */
#pragma once

#include "sampler/sources/source.h"

/* The bit of "all" in a struct source_choice. */
#define SOURCES_ALL (1U << 31)

struct sources;

/* The bit of the source of that name; 0 if there is none. */
uint32_t sources_named(struct span name);

/* An option parser that adds a list of names to a set of a struct source_choice. */
int option_sources(void *target, const char *text, struct error *err);

/* Fails if the choice contradicts itself, or is empty. */
int sources_check_choice(const struct source_choice *choice, struct error *err);

/* Adds lines for the help. */
void sources_describe(struct buffer *out);

/*
 * Fails if a source that was named does, or if all do. Others that fail are left out, which
 * sources_announce() and sources_check() tell.
 */
struct sources *sources_open(const struct source_config *cfg, struct run *run, struct error *err);
void sources_close(struct sources *sources);

/* NULL unless a source has asked for it. */
struct job_table *sources_job_table(const struct sources *sources);

/* Each of these calls the operation of that name in every source that has it. */
void sources_announce(struct sources *sources);
void sources_sample(struct sources *sources, struct sampling *sample);
void sources_notified(struct sources *sources);
void sources_set_phase(struct sources *sources, uint64_t boundary_ns);
struct phase sources_phase(struct sources *sources);

/* Likewise. Failures of the default sources that need BPF go to `essential`. */
void sources_check(struct sources *sources, struct checklist *list, struct checklist *essential);
