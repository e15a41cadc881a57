/* What the records say of one job on one host, summed as they come, in bounded memory. */
#pragma once

#include "report/diagnosis/ranks.h"
#include "report/diagnosis/suspects.h"

#define MEMORY_POINTS 32

/* Time that one cause took. */
struct loss {
	double seconds;
	/* From the first to the last interval with a noticeable loss, and with a heavy one. */
	struct episode {
		uint64_t from_ms, to_ms;
		double seconds;
	} episodes[2];
	/* Set by evidence_settle. */
	char *cores; /* those that bore most of it, as "cores 2-3"; or NULL */
	double worst_core_s;
};

struct victim {
	char label[RANK_LABEL_BYTES];
	uint64_t time_ms;
};

struct port_sums {
	double counts[QUANTITIES - Q_XMIT_BYTES];
};

struct gpu_sums {
	double busy_s, elapsed_s;
};

/* The lowest reading in each stretch of time. The stretches double in length when they run out. */
struct memory_points {
	struct memory_point {
		double at_s, bytes;
	} items[MEMORY_POINTS];
	size_t count;
	uint64_t stride, readings;
};

struct growth {
	double from_bytes, to_bytes, seconds; /* 0 seconds if there were too few readings */
	bool is_steady;
};

struct clock {
	double mhz, slowest_mhz; /* weighted by its CPU time; unknown without counters */
	double weight_s;
	int slowest_cpu;
};

/* What is needed only until the job ends, and for its page. */
struct evidence_detail {
	struct core_sums {
		double run_s, wait_s, lost_s[TIME_KINDS], clock_weight_s, megacycles;
	} * cores; /* by number */
	size_t core_capacity;
	struct ranks ranks;
	struct index neighbours, storage, mpi_binaries; /* of struct suspect */
	struct memory_points memory;
};

struct evidence {
	const char *host;
	const struct run *run; /* the latest; set by the caller */
	uint64_t from_ms, to_ms;
	double elapsed_s, run_s, wait_s; /* of the intervals that have its CPU time */
	double capacity_s; /* its usable cores, times the time for which they are known */
	double crowded_capacity_s, crowded_wanted_s; /* in the intervals of TIME_CROWDED */
	size_t most_cores;
	bool is_command, is_allocated, has_processes, has_profile, has_clocks, has_ports, has_gpus;
	double job[JOB_QUANTITIES]; /* sums of counts, and the highest of levels */
	struct loss losses[TIME_KINDS];
	double samples[BINARY_UNKNOWN + 1];
	double swapped_bytes, last_swap_bytes;
	struct split_carry carry;
	struct victim victim; /* the first */
	size_t victim_count;
	struct index ports, gpus; /* of struct port_sums and gpu_sums, by name */
	struct evidence_detail *detail; /* NULL after evidence_close */
	/* Set by evidence_settle. */
	struct suspect neighbour, storage, mpi_binary;
	struct balance ranks, cores;
	int shared_core; /* on which it ran and waited most */
	/* The processes with most of its memory, and of its calls; or "". */
	char largest[RANK_LABEL_BYTES], caller[RANK_LABEL_BYTES];
	struct growth growth;
	struct clock clock;
};

struct evidence *evidence_new(const char *host);
void evidence_free(void *item);

/* `split` is NULL if the record lacks the job's CPU time. */
void evidence_add(struct evidence *evidence, const struct node_interval *node,
		  const struct job_interval *job, const struct time_split *split);

/* Draws the conclusions from the detail. More may be added afterwards. */
void evidence_settle(struct evidence *evidence);

/* Settles it for good, and frees the detail. */
void evidence_close(struct evidence *evidence);

/* The time for which its threads ran or waited to. */
static inline double evidence_wanted_s(const struct evidence *evidence)
{
	return evidence->run_s + or_zero(evidence->wait_s);
}
