/* The counter of what a rank computes. */
#pragma once

#include <sys/types.h>

#include "trace/mpi/recording.h"

/* Turns COMPUTE_ANY into what this machine can count. Fails if it cannot count `*unit`. */
int compute_choose(enum compute_unit *unit, struct error *err);

/* For one thread. Returns the descriptor, or -1 with errno set. */
int compute_open(enum compute_unit unit, pid_t thread);
