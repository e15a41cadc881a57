/*
 * All that one rank did, as the kernel recorded it. While the job runs the records are only stored.
 * A file that is kept for --join has the records, then the functions, then the summary.
 */
#pragma once

#include "trace/mpi/call.h"
#include "trace/mpi/folder.h"
#include "trace/mpi/rank.h"

#define RECORDING_SUFFIX ".calls"
#define RANKS_MAX (1 << 20)

enum compute_unit { COMPUTE_ANY, COMPUTE_INSTRUCTIONS, COMPUTE_TIME };

struct function_total {
	char name[48];
	struct mpi_total total;
	struct volume volume; /* unknown until the rank is translated */
	uint64_t probe_ns; /* what the probes add to one call; 0 if unknown */
};

struct recording_summary {
	uint32_t rank, world_size;
	uint32_t family; /* enum mpi_family */
	uint32_t compute_unit;
	uint32_t function_count;
	struct error failure; /* if it has a cause, the records are of no use */
	char version[32];
};

struct recording {
	struct recording_summary summary;
	struct function_total *functions;
	struct span records;
	struct span mapping;
	char *file_name; /* NULL unless it was loaded */
};

struct recordings {
	struct recording *items;
	size_t count, capacity;
};

/* Gives a new one of zeros, valid until the next. */
struct recording *recordings_add(struct recordings *all);
void recordings_free(struct recordings *all);

/* Keeps the first failure only. An error without a cause is none. */
void recording_fail(struct recording *recording, const struct error *failure);

/* Adds functions and summary to the file that has the records. Fails with errno set. */
int recording_finish_file(struct recording *recording, int fd);

/* Takes all that are kept in the folder. */
int recordings_load(struct recordings *all, const struct folder *folder, struct error *err);
