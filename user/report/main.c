/* bpfsample-report: the commands that read logs. bpfsample runs it for them. */
#include "lib/base/options.h"
#include "lib/log/output_file.h"
#include "report/compare/command.h"
#include "report/explain/command.h"
#include "report/read/recognise.h"
#include "report/report.h"
#include "report/top/command.h"

/* For the other programs' -o. */
static int may_replace_command(int argc, char **argv)
{
	return argc == 2 ? recognise_file(argv[1]) : EXIT_USAGE;
}

static const struct subcommand commands[] = {
	{ "report", report_command },		{ "explain", explain_command },
	{ "compare", compare_command },		{ "top", top_command },
	{ "may-replace", may_replace_command }, { 0 },
};

int main(int argc, char **argv)
{
	output_file_examine = recognise_file;
	return subcommand_run(commands, argc, argv);
}
