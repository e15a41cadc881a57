/* Where in an MPI library the probes go. */
#pragma once

#include "trace/mpi/library.h"
#include "trace/uprobes/probes.h"

struct mpi_bpf;

/*
 * The library's functions have the plans from `first_plan` on. An error handler may throw, which
 * a diverted return makes fatal; with `may_unwind` no return is diverted.
 */
int probe_plan_add(struct probes *probes, const struct library *library,
		   const struct mpi_bpf *skeleton, uint32_t first_plan, bool may_unwind,
		   struct error *err);
