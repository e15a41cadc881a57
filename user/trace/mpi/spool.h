/* Where one process's records wait for the job's end: a file in the output folder. */
#pragma once

#include "trace/mpi/recording.h"

/* All zero is an empty one. */
struct spool {
	char *name; /* NULL until it has a file */
	int fd;
	struct buffer unwritten;
	struct error failure; /* or no cause */
};

struct spool_place {
	const struct folder *folder;
	bool keeps_files; /* for --join; otherwise they have no name, and go when we do */
};

void spool_add(struct spool *spool, const struct spool_place *place, struct span record);

/* Gives the records, or its failure, to the recording. */
void spool_finish(struct spool *spool, const struct spool_place *place,
		  struct recording *recording);

void spool_free(struct spool *spool);
