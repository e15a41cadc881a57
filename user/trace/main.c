/* bpfsample-trace: the commands that look inside a job. bpfsample runs it for them. */
#include "lib/base/options.h"
#include "trace/calls/command.h"
#include "trace/mpi/command.h"

static const struct subcommand commands[] = {
	{ "calls", calls_command },
	{ "mpitrace", mpitrace_command },
	{ 0 },
};

int main(int argc, char **argv)
{
	return subcommand_run(commands, argc, argv);
}
