/* Runs a command, and records the MPI calls of its ranks on this node. */
#pragma once

#include "lib/base/child.h"
#include "trace/mpi/spool.h"

struct tracer_settings {
	struct spool_place place;
	enum compute_unit compute_unit;
	uint32_t buffer_bytes; /* a power of two, or 0 for the default */
};

/*
 * Returns when the command has ended, or at a signal to stop, which leaves it running. Fails if
 * tracing cannot be set up, or the command made no MPI call. One that cannot be run says so itself.
 */
int tracer_run(const struct tracer_settings *settings, struct child *child, struct recordings *all,
	       struct error *err);
