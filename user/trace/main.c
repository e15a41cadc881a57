/* bpfsample-trace: the commands that look inside a job. bpfsample runs it for them. */
#include "base/options.h"
#include "calls/command.h"
#include "mpi/command.h"

static const struct subcommand commands[] = {
	{ "calls", calls_command },
	{ "mpitrace", mpitrace_command },
	{ 0 },
};

int main(int argc, char **argv)
{
	return subcommand_run(commands, argc, argv);
}
