/* One record's blocks, grouped by job and by CPU. */
#pragma once

#include "lib/model/profile.h"
#include "lib/model/record.h"
#include "report/analysis/figures.h"
#include "report/diagnosis/quantity.h"

#define TENANTS_MAX 4

/* What ran on a CPU: the processes of one name and job, or a job if processes were not logged. */
struct tenant {
	struct span name; /* empty for a job */
	const struct job_interval *job; /* NULL outside of all jobs */
	uint64_t pid; /* 0 for several */
	double cpu_s;
};

/* The busiest few. */
struct tenants {
	struct tenant items[TENANTS_MAX];
};

struct cpu_interval {
	double idle_s, steal_s, clock_mhz;
	struct tenants tenants;
};

struct views {
	struct view *items;
	size_t count, capacity;
};

struct profile_row {
	struct profile_name name;
	enum binary_kind kind;
	double samples;
};

struct job_interval {
	struct view row, cpus;
	struct views processes, victims, gpus;
	struct {
		struct profile_row *items;
		size_t count, capacity;
	} profile;
};

/* All zero is valid. It keeps its memory from record to record. */
struct node_interval {
	const struct record *record;
	double elapsed_s;
	struct job_interval *jobs; /* without `other` */
	size_t job_count, job_capacity;
	struct cpu_interval *cpus; /* by number */
	size_t cpu_limit, cpu_capacity;
	struct tenants roaming; /* the processes that are not pinned */
	struct views processes, storage, ports, gpus;
	struct view memory;
	bool has_profile, has_job_gpus;
	bool is_command; /* as JOB_KIND_FACT says */
	struct index schemas, job_numbers, binary_kinds;
	struct figures figures;
};

/* The record must stay as it is while `node` is used. */
void node_interval_open(struct node_interval *node, const struct run *run,
			const struct record *rec);
void node_interval_free(struct node_interval *node);

/* The PID in a block NAME/PID, or 0. */
uint64_t process_pid_of(const char *block_name);

/* The part of the record's time in which the job existed. */
void job_interval_times(const struct node_interval *node, const struct job_interval *job,
			uint64_t *from_ms, uint64_t *to_ms);
