/* empty_uprobes FILE FUNCTION COMMAND...: runs it with an empty uprobe and uretprobe there. */
#include <err.h>
#include <stdlib.h>

#include "empty_uprobes.skel.h"
#include "lib/base/child.h"
#include "trace/uprobes/binary.h"
#include "trace/uprobes/locate.h"

static void must(bool succeeded, const struct error *error)
{
	if (!succeeded)
		errx(EXIT_FAILURE, "%s", error->cause);
}

int main(int argc, char **argv)
{
	struct error error = { .cause = "wrong usage, or the program does not load" };
	struct empty_uprobes_bpf *bpf = empty_uprobes_bpf__open();
	char *path = argc > 1 ? locate_library(argv[1], 0, NULL) : NULL;
	const struct symbol *function;
	struct binary binary;
	struct child child;
	int status;

	must(bpf && argc > 3, &error);
	must(!child_fork(&child, argv + 3, &error) &&
		     !binary_open(&binary, path ? path : argv[1], &error),
	     &error);
	function = binary_find(&binary, argv[2]);
	must(function && !empty_uprobes_bpf__load(bpf), &error);
	for (int is_return = 0; is_return <= 1; is_return++)
		must(bpf_program__attach_uprobe(bpf->progs.on_probe, is_return, child.pid,
						binary.path, function->offset),
		     &error);
	child_release(&child);
	status = child_wait(&child);
	free(path);
	empty_uprobes_bpf__destroy(bpf);
	return status;
}
