/* MPI calls as the kernel records them. It copies what a plan says, and knows nothing of MPI. */
#pragma once

#include "probe_cookie.h"

/* On one node: the functions of all its MPI libraries, and the processes that load one. */
#define MPI_PLANS_MAX (1 << COOKIE_FUNCTION_BITS)
#define MPI_SLOTS_MAX 4096
#define MPI_ARGUMENTS_MAX 12
#define MPI_COPIES_MAX 4
/* For all the arrays of one call. */
#define MPI_COPIED_BYTES_MAX 65536

/* Where a number of items comes from. */
enum mpi_items { ITEMS_ONE, ITEMS_RANKS, ITEMS_ARGUMENT, ITEMS_POINTED_TO };

/* Memory to copy, from `offset` bytes after an argument or after the function's own address. */
struct mpi_copy {
	__s64 offset;
	__u8 item_bytes; /* 0 for no copy */
	__u8 at_entry; /* else at return; those at entry come first */
	__u8 from_function;
	__u8 pointer_argument;
	__u8 items; /* enum mpi_items */
	__u8 items_argument;
};

struct mpi_plan {
	struct mpi_copy copies[MPI_COPIES_MAX];
	__u16 function; /* its number in its library */
	__u8 is_recorded; /* else only counted */
	__u8 argument_count;
	/* A poll is only counted if it leaves 0 in the int at this argument. */
	__u8 is_poll;
	__u8 poll_argument;
};

/* What the loader tells about a traced process. */
struct mpi_process {
	__u32 slot;
	__u32 world_size;
};

#define MPI_RECORD_OTHER_THREAD 1 /* not the process's first thread */
#define MPI_RECORD_NO_COMPUTE 2 /* the counter could not be read */

/* The copies follow it, each padded to 8 bytes. One that failed or did not fit has no bytes. */
struct mpi_record {
	__u32 slot;
	__u16 function;
	__u16 flags;
	__s32 result;
	__u32 copied_bytes;
	__u32 lengths[MPI_COPIES_MAX];
	__u64 compute; /* outside MPI since the last record */
	__u64 arguments[MPI_ARGUMENTS_MAX];
};

struct mpi_total_key {
	__u32 slot;
	__u32 function;
};

#define MPI_TIME_UNKNOWN (1ULL << 63)

struct mpi_total {
	__u64 calls;
	__u64 time_ns; /* from MPI_TIME_UNKNOWN on, the end of some call was not seen */
	__u64 first_ns, last_ns; /* the first entry and the last return */
};

struct mpi_losses {
	__u64 records; /* calls that are in the totals alone */
	__u64 calls; /* not even there */
	__u32 first_function; /* of the first record */
	__u32 left_function; /* 1 + one that never returned, or 0 */
};

#define MPI_PADDED(bytes) (((bytes) + 7) & ~7U)
