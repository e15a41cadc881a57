/* Where in an MPI library the probes go. */
#pragma once

#include "trace/mpi/library.h"
#include "trace/uprobes/probes.h"

/* The library's functions have the plans from `first_plan` on. */
int probe_plan_add(struct probes *probes, const struct library *library,
		   const struct bpf_program *program, uint32_t first_plan, struct error *err);
