/* bpfsample compare. It gets its own name as argv[0] and returns the exit status. */
#pragma once

int compare_command(int argc, char **argv);
