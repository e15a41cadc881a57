/* The jobs that hold a GPU: those with a process that has a context on it at the sample. */
#pragma once

#include "lib/model/record.h"
#include "sampler/sources/gpu/helper.h"

struct job_table;

struct holders {
	const struct job_table *jobs; /* NULL if no source follows jobs: then there are no rows */
	const struct schema *schema;
};

void holders_init(struct holders *holders, const struct job_table *jobs, struct run *run);

/* A block JOB/GPU for each. Processes of no job are those of `other`. */
void holders_add_rows(const struct holders *holders, const char *gpu_name,
		      const struct gpu_report *report, struct record *rec);
