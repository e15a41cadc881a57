/* Where the job's time went: by function over all ranks, and then for each rank. */
#pragma once

#include "trace/mpi/recording.h"

/* Sorts each rank's functions, after which its records cannot be read. */
void profile_format(struct recordings *all, struct buffer *out);
