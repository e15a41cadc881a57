/* Commands beside the sampler. argv[0] is the command's word, and the result the exit status. */
#pragma once

int check_command(int argc, char **argv);
int groups_command(int argc, char **argv);

/* For logs it runs the reader; a COMMAND it samples first. */
int explain_or_run(int argc, char **argv);
