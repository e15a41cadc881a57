/* An MPI library on disk: its family, its functions, and whether we can trust its layout. */
#pragma once

#include "trace/mpi/call.h"
#include "trace/uprobes/binary.h"

struct library_function {
	struct signature signature;
	uint64_t address; /* as linked */
	uint64_t offset; /* in the file */
	unsigned step_count; /* single steps that its probes take in every call */
};

struct library {
	struct binary binary;
	enum mpi_family family;
	struct error doubt; /* why the family is unknown, or no cause */
	struct library_function *functions; /* by name */
	size_t function_count;
};

/* False if the file has no MPI_Init. Otherwise it moves into the library, and `file` is all zero.
 */
bool library_take(struct library *library, struct binary *file);
void library_close(struct library *library);
