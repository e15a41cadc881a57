#pragma once

/* bpfsample explain, for logs. */
int explain_command(int argc, char **argv);
