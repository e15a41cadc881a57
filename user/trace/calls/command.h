/* bpfsample calls: counts and times the calls of functions in programs as they are. */
#pragma once

int calls_command(int argc, char **argv);
