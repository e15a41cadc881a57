/* bpfsample report. It gets its own name as argv[0] and returns the exit status. */
#pragma once

int report_command(int argc, char **argv);
