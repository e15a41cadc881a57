/* A job's processes on one host, and which of them are ranks that should do equal work. */
#pragma once

#include "lib/model/profile.h"
#include "report/diagnosis/node_interval.h"

/* A name of 15 bytes and a PID, as "lmp/4242". */
#define RANK_LABEL_BYTES 48

struct rank {
	char label[RANK_LABEL_BYTES];
	uint64_t pid;
	uint64_t first_ms, last_ms; /* when it was seen to run */
	double cpu_s, wait_s;
	double peak_bytes, calls; /* its highest resident memory; its reads and writes */
	double samples, mpi_samples;
	/* Set by ranks_compare. */
	bool is_member;
	double work_s, mpi_s;
};

/* All zero is valid. */
struct ranks {
	struct index processes; /* of struct rank, by PID */
	size_t prune_at;
	double unlisted_cpu_s, unlisted_samples, samples;
	uint64_t interval_ms; /* the longest */
};

/* How much ranks, cores or hosts worked. */
struct spread {
	double count, sum, most;
	double noise; /* the standard error of `most` */
	char busiest[RANK_LABEL_BYTES];
};

struct balance {
	struct spread work; /* CPU seconds outside MPI; its count is 0 if there are no ranks */
	struct spread demand; /* with the wait for a CPU: equal for all ranks that spin */
	double of_job; /* the ranks' share of the job's CPU time */
	bool has_mpi;
};

void ranks_add(struct ranks *ranks, const struct node_interval *node,
	       const struct job_interval *job);

/* Marks the members. `job_cpu_s` is the whole job's time on this host. */
struct balance ranks_compare(struct ranks *ranks, double job_cpu_s);

/* The process that has over half of the double at this offset in struct rank; or else "". */
void ranks_find_most(const struct ranks *ranks, size_t member, char label[RANK_LABEL_BYTES]);

void spread_add(struct spread *spread, const char *label, double amount, double noise);
