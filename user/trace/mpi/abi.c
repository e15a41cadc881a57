#include "trace/mpi/abi.h"

const struct mpi_abi mpi_abis[FAMILY_COUNT] = {
	[FAMILY_UNKNOWN] = {
		.name = "an unknown MPI library",
		.rank_variable = "PMI_RANK",
		.size_variable = "PMI_SIZE",
	},
	[FAMILY_MPICH] = {
		.name = "MPICH",
		.rank_variable = "PMI_RANK",
		.size_variable = "PMI_SIZE",
		.handle_bytes = 4,
		.status_bytes = 20,
		.status_source_offset = 8,
		.status_tag_offset = 12,
		.any_source = -2,
		.proc_null = -1,
		.in_place = UINT64_MAX,
	},
	[FAMILY_OPEN_MPI] = {
		.name = "Open MPI",
		.rank_variable = "OMPI_COMM_WORLD_RANK",
		.size_variable = "OMPI_COMM_WORLD_SIZE",
		.handle_bytes = 8,
		.status_bytes = 24,
		.status_source_offset = 0,
		.status_tag_offset = 4,
		.any_source = -1,
		.proc_null = -2,
		.in_place = 1,
	},
};
