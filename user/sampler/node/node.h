/* What kind of machine this is. */
#pragma once

#include "lib/model/run.h"

/* Fills in all that a log's header says about the node. Takes a few ms, 2 of them asleep. */
void node_describe(struct run *run);

/* `bpfsample info`, with "info" as argv[0]. Gives the exit status. */
int info_command(int argc, char **argv);
