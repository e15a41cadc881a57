/* bpfsample mpitrace */
#pragma once

int mpitrace_command(int argc, char **argv);
