/* Point-to-point calls as actions. Each takes the rank's call in hand. */
#pragma once

#include "trace/mpi/rank.h"

void messages_transfer(struct rank *rank);
void messages_add_request(struct rank *rank);
void messages_start(struct rank *rank);
void messages_complete(struct rank *rank);
void messages_free_request(struct rank *rank);

void messages_free(struct rank *rank);
