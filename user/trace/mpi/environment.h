/* A process's rank, from the variables that its launcher has set. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "trace/mpi/abi.h"

/*
 * False if it has none that a library of this family reads; it is then rank 0 of 1. An unknown
 * family may read any.
 */
bool environment_read_rank(pid_t pid, enum mpi_family family, uint32_t *rank, uint32_t *world_size);
