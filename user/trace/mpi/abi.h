/* What differs between the families of MPI libraries. All but the type's size is in their mpi.h. */
#pragma once

#include <stdint.h>

enum mpi_family { FAMILY_UNKNOWN, FAMILY_MPICH, FAMILY_OPEN_MPI, FAMILY_COUNT };

struct mpi_abi {
	const char *name;
	const char *rank_variable, *size_variable; /* set by its launcher */
	uint8_t handle_bytes;
	uint8_t status_bytes, status_source_offset, status_tag_offset;
	int any_source, proc_null;
	uint64_t in_place;
};

extern const struct mpi_abi mpi_abis[FAMILY_COUNT];

#define ANY_TAG (-1)

#define MPICH_COMM_WORLD 0x44000000
#define MPICH_COMM_SELF 0x44000001

/* Private: library.c confirms it for each library. */
#define OPEN_MPI_TYPE_SIZE_OFFSET 24
