/* empty_uprobes FUNCTION COMMAND...: runs it with an empty uprobe and uretprobe on FUNCTION. */
#include <err.h>
#include <poll.h>
#include <stdlib.h>

#include "empty_uprobes.skel.h"
#include "uprobes/follow.h"

static void must(bool succeeded, const struct error *error)
{
	if (!succeeded)
		errx(EXIT_FAILURE, "%s", error->cause);
}

int main(int argc, char **argv)
{
	struct error error = { .cause = "wrong usage, or the program does not load" };
	struct empty_uprobes_bpf *bpf = empty_uprobes_bpf__open();
	struct probes probes = { 0 };
	const struct symbol *function;
	struct follower *follower;
	struct binary binary;
	struct child child;

	must(bpf && argc > 2, &error);
	must(!child_fork(&child, argv + 2, &error) && !binary_open(&binary, argv[2], &error),
	     &error);
	function = binary_find(&binary, argv[1]);
	probes_prepare(bpf->progs.on_probe);
	must(function && !empty_uprobes_bpf__load(bpf), &error);
	for (enum probe_kind kind = PROBE_INSTRUCTION; kind <= PROBE_RETURN; kind++)
		must(!probes_add(&probes, &binary, bpf->progs.on_probe, kind,
				 &(struct probe_point){ .offset = function->offset }, 1, &error),
		     &error);
	follower = follow_command(&probes, &child, &error);
	must(follower, &error);
	poll(&(struct pollfd){ follow_ended_fd(follower), POLLIN, 0 }, 1, -1);
	must(!follow_stop(follower, &error), &error);
	probes_free(&probes);
	empty_uprobes_bpf__destroy(bpf);
	return child_wait(&child);
}
