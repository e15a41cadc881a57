/* What the probes add to a call on this machine, timed on functions of our own. */
#pragma once

#include "trace/mpi/recording.h"

struct mpi_bpf;

/* Zeros if it could not be measured. */
struct probe_cost {
	uint64_t call_ns; /* an entry and a return, neither with a single step */
	uint64_t step_ns; /* more for each single step */
};

/* Call it when the job has ended. It takes `slot`, which no process of the job may have. */
struct probe_cost probe_cost_measure(const struct mpi_bpf *skeleton, uint32_t slot,
				     enum compute_unit unit);
