#pragma once

/* `bpfsample explain`. For logs it runs the reader; a COMMAND it samples first. */
int explain_or_run(int argc, char **argv);
