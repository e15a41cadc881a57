/* The table of calls, bytes and time for each rank and function. */
#pragma once

#include "trace/mpi/recording.h"

void profile_format(const struct recordings *all, struct buffer *out);
