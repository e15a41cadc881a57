/* bpfsample-report: the commands that read logs. bpfsample runs it for them. */
#include "lib/base/options.h"
#include "report/compare/command.h"
#include "report/explain/command.h"
#include "report/report.h"
#include "report/top/command.h"

static const struct subcommand commands[] = {
	{ "report", report_command },
	{ "explain", explain_command },
	{ "compare", compare_command },
	{ "top", top_command },
	{ 0 },
};

int main(int argc, char **argv)
{
	return subcommand_run(commands, argc, argv);
}
