/* `bpfsample check`: what this node can measure, found by trying it. */
#pragma once

int check_command(int argc, char **argv);
