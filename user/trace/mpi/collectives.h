/* Collective calls as actions. */
#pragma once

#include "trace/mpi/rank.h"

/* Takes the rank's call in hand. */
void collectives_write(struct rank *rank);
