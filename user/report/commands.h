/* The commands of bpfsample-report. Each gets its own name as argv[0] and returns the exit status.
 */
#pragma once

int report_command(int argc, char **argv);
int compare_command(int argc, char **argv);
