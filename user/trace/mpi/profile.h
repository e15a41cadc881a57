/* Where the job's time went: by function over all ranks, and then for each rank. */
#pragma once

#include "trace/mpi/recording.h"

void profile_format(const struct recordings *all, struct buffer *out);
