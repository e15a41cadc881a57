#include "trace/mpi/environment.h"

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "trace/mpi/recording.h"

#define ENVIRONMENT_LIMIT_BYTES (1 << 24)

static bool find_number(struct span variables, const char *name, uint64_t *number)
{
	while (variables.length) {
		struct span value = span_take_until(&variables, '\0');

		if (span_is(span_take_until(&value, '='), name))
			return span_to_u64(value, number);
	}
	return false;
}

bool environment_read_rank(pid_t pid, enum mpi_family family, uint32_t *rank, uint32_t *world_size)
{
	const struct mpi_abi *open_mpi = &mpi_abis[FAMILY_OPEN_MPI];
	const char *const pairs[][2] = {
		{ mpi_abis[family].rank_variable, mpi_abis[family].size_variable },
		{ family == FAMILY_UNKNOWN ? open_mpi->rank_variable : "",
		  open_mpi->size_variable },
		{ "SLURM_PROCID", "SLURM_STEP_NUM_TASKS" },
	};
	AUTO_BUFFER struct buffer variables = { 0 };
	uint64_t found_rank, found_size;

	*rank = 0;
	*world_size = 1;
	file_readf(&variables, ENVIRONMENT_LIMIT_BYTES, "/proc/%d/environ", pid);
	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++) {
		if (find_number(buffer_span(&variables), pairs[i][0], &found_rank) &&
		    find_number(buffer_span(&variables), pairs[i][1], &found_size) &&
		    found_rank < found_size && found_size <= RANKS_MAX) {
			*rank = (uint32_t)found_rank;
			*world_size = (uint32_t)found_size;
			return true;
		}
	}
	return false;
}
