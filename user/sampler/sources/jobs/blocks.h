/* The jobs' blocks of a record. */
#pragma once

#include "lib/model/record.h"
#include "sampler/sources/jobs/account.h"

struct job_schemas {
	const struct schema *job, *cpu;
};

/* The interval that the counts cover. */
struct job_window {
	uint64_t from_ns, to_ns;
	const struct job_account *other; /* its rows say which CPUs were counted */
	const struct task_states *task_states;
};

struct schema *job_cpu_schema_new(void);

/* Sorts `jobs`. Cgroups that are one attempt of one id become one block. */
void job_blocks_add(const struct job_schemas *schemas, const struct job_window *window,
		    struct job_account **jobs, size_t count, struct record *rec);
