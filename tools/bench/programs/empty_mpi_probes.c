/* empty_mpi_probes LIBRARY COMMAND...: runs it with empty probes wherever mpitrace has one. */
#include <err.h>
#include <stdlib.h>

#include "empty_uprobes.skel.h"
#include "lib/base/child.h"
#include "trace/mpi/probe_plan.h"
#include "trace/uprobes/locate.h"

int main(int argc, char **argv)
{
	struct error error = { .cause = "wrong usage, or the program does not load" };
	struct empty_uprobes_bpf *bpf = empty_uprobes_bpf__open();
	char *path = argc > 2 ? locate_library(argv[1], 0, NULL) : NULL;
	struct probes probes = { 0 };
	struct child child = { 0 };
	struct library library;
	struct binary binary;
	int status;

	if (bpf)
		probes_prepare(bpf->progs.on_probe);
	if (!bpf || !path || empty_uprobes_bpf__load(bpf) || child_fork(&child, argv + 2, &error) ||
	    binary_open(&binary, path, &error) || !library_take(&library, &binary) ||
	    probe_plan_add(&probes, &library, bpf->progs.on_probe, 0, &error) ||
	    probe_group_attach(probes.groups, child.pid) < 0)
		errx(EXIT_FAILURE, "%s", error.cause);
	child_release(&child);
	status = child_wait(&child);
	free(path);
	return status;
}
