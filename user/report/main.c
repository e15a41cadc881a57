/* bpfsample-report: the commands that read logs. bpfsample runs it for them. */
#include "base/options.h"
#include "report/commands.h"

static const struct subcommand commands[] = {
	{ "report", report_command },
	{ "compare", compare_command },
	{ 0 },
};

int main(int argc, char **argv)
{
	return subcommand_run(commands, argc, argv);
}
