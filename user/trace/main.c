/* bpfsample-trace: the commands that look inside a job. bpfsample runs it for them. */
#include <string.h>

#include "base/alloc.h"
#include "base/error.h"
#include "calls/command.h"
#include "mpi/command.h"

static const struct {
	const char *name;
	int (*run)(int argc, char **argv);
} commands[] = {
	{ "calls", calls_command },
	{ "mpitrace", mpitrace_command },
};

int main(int argc, char **argv)
{
	for (size_t i = 0; argc > 1 && i < ARRAY_SIZE(commands); i++)
		if (strcmp(argv[1], commands[i].name) == 0)
			return commands[i].run(argc - 1, argv + 1);
	notice("this program is a part of bpfsample; see 'bpfsample --help'");
	return EXIT_USAGE;
}
