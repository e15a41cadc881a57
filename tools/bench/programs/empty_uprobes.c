/* empty_uprobes FILE FUNCTION COMMAND...: runs it with an empty uprobe and uretprobe there. */
#include <err.h>
#include <poll.h>
#include <stdlib.h>

#include "empty_uprobes.skel.h"
#include "trace/uprobes/follow.h"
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
	struct probe_points points = { 0 };
	struct probes probes = { 0 };
	const struct symbol *function;
	struct follower *follower;
	struct binary binary;
	struct child child;

	must(bpf && argc > 3, &error);
	must(!child_fork(&child, argv + 3, &error) &&
		     !binary_open(&binary, path ? path : argv[1], &error),
	     &error);
	function = binary_find(&binary, argv[2]);
	probes_prepare(bpf->progs.on_probe);
	must(function && !empty_uprobes_bpf__load(bpf), &error);
	probe_points_add(&points, (struct probe_point){ .offset = function->offset });
	for (enum probe_kind kind = PROBE_INSTRUCTION; kind <= PROBE_RETURN; kind++)
		must(!probes_add(&probes, &binary, bpf->progs.on_probe, kind, &points, &error),
		     &error);
	follower = follow_command(&probes, &child, &error);
	must(follower, &error);
	poll(&(struct pollfd){ follow_ended_fd(follower), POLLIN, 0 }, 1, -1);
	must(!follow_stop(follower, &error), &error);
	free(path);
	free(points.items);
	probes_free(&probes);
	empty_uprobes_bpf__destroy(bpf);
	return child_wait(&child);
}
