/* bpfsample top */
#pragma once

int top_command(int argc, char **argv);
