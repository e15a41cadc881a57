/* bpfsample-trace: the commands that look inside a job. bpfsample runs it for them. */
#include <stdio.h>
#include <stdlib.h>

#include "lib/base/options.h"
#include "lib/bpf/loading.h"
#include "trace/calls/command.h"
#include "trace/calls/counting.h"
#include "trace/mpi/command.h"

/* For `bpfsample check`, which shows what this prints: nothing, or a cause and its cure. */
static int check_command(int argc, char **argv)
{
	struct error err;

	loading_set_verbose(false);
	if (counting_try(&err) == 0)
		return EXIT_SUCCESS;
	printf("%s; %s", err.cause, err.cure);
	return EXIT_FAILURE;
}

static const struct subcommand commands[] = {
	{ "calls", calls_command },
	{ "mpitrace", mpitrace_command },
	{ "check", check_command },
	{ 0 },
};

int main(int argc, char **argv)
{
	return subcommand_run(commands, argc, argv);
}
