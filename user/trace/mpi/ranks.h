/* Finds the processes that load an MPI library, and readies the kernel for each. */
#pragma once

#include "lib/base/index.h"
#include "trace/mpi/library.h"
#include "trace/mpi/recording.h"
#include "trace/uprobes/follow.h"

struct traced_process {
	const struct library *library;
	uint32_t rank, world_size;
	int counter_fd;
};

/* It belongs to the follower's thread until that has stopped. */
struct ranks {
	struct mpi_bpf *skeleton;
	enum compute_unit compute_unit;
	struct chooser chooser;
	struct index files; /* struct known_file, by device, inode and time */
	uint32_t plan_count;
	struct traced_process *processes; /* by slot */
	size_t count, capacity;
	struct error failure; /* why some process has no probes, or no cause */
};

void ranks_init(struct ranks *ranks, struct mpi_bpf *skeleton, enum compute_unit compute_unit);
void ranks_free(struct ranks *ranks);
