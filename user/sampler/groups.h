/* bpfsample groups: lists the groups, or explains one. */
#pragma once

/* argv[0] is "groups". Returns the exit status. */
int groups_command(int argc, char **argv);
