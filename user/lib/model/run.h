/* What holds for a whole run of the sampler on one node: the content of a log's header. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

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
	struct fact *facts;
	size_t fact_count;
	struct schema **schemas;
	size_t schema_count;
};

/* Frees what the run owns, and leaves it all zero. */
void run_clear(struct run *run);

void run_add_fact(struct run *run, const char *key, const char *text);

/*
 * Takes the schema over and returns it. Where the run has an equal one, that is returned and this
 * one freed. A schema added after the start makes the log repeat its header.
 */
const struct schema *run_add_schema(struct run *run, struct schema *schema);

/* The latest schema for this very block, else the one for its scope, else NULL. */
const struct schema *run_find_schema(const struct run *run, struct span scope, const char *name);
