/* What holds for a whole run of the sampler on one node: the content of a log's header. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "lib/base/index.h"
#include "lib/model/schema.h"

/* A line of the system description. */
struct fact {
	char *key; /* one word, such as kernel.release */
	char *text;
};

struct run {
	char host[NAME_MAX_BYTES + 1];
	char boot_id[40];
	char cpu_name[128];
	char cpu_type[128];
	uint64_t clock_hz; /* the rate of reference cycles; 0 if unknown */
	uint64_t sockets; /* 0 if unknown */
	uint64_t numa_domains; /* 0 if unknown */
	uint64_t interval_ns;
	uint64_t ticks_per_s; /* the unit of /proc/stat */
	bool user_only;
	bool names_processes; /* the sampler's: its log is then as private as /proc is */
	struct fact *facts;
	size_t fact_count;
	struct schema **schemas;
	size_t schema_count;
	struct index layers; /* the sampler's: by "scope name", what the device lies on */
	size_t layer_changes;
};

/* Frees what the run owns, and leaves it all zero. */
void run_clear(struct run *run);

void run_add_fact(struct run *run, const char *key, const char *text);

/*
 * Takes the schema over and returns it. Where the run has an equal one, that is returned and this
 * one freed. A schema added after the start makes the log repeat its header.
 */
const struct schema *run_add_schema(struct run *run, struct schema *schema);

/*
 * Notes what a device lies on, as in layers.h; a change makes the log repeat its header. NULL
 * forgets a device that will have no more rows.
 */
void run_set_lower(struct run *run, const char *scope, const char *name, const char *lower);

/* The latest schema for this very block, else the one for its scope, else NULL. */
const struct schema *run_find_schema(const struct run *run, struct span scope, const char *name);
