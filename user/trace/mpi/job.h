/* From all ranks' recordings to the trace and the profile. */
#pragma once

#include "trace/mpi/recording.h"

/* Prints the profile. False, with the reasons printed and no trace left, if there is no index. */
bool job_write(struct recordings *all, const struct folder *folder);
