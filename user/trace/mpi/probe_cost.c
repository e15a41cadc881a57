#include "trace/mpi/probe_cost.h"

#include <bpf/bpf.h>
#include <link.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "mpi.skel.h"
#include "trace/mpi/compute.h"
#include "trace/uprobes/probes.h"

/* The quickest round counts, as others may have been preempted. */
#define ROUNDS 8
#define CALLS_IN_A_ROUND 32

/* The kernel emulates a probed jump, and single-steps a move. */
#ifdef __aarch64__
#define JUMP "b 1f\n1:\n"
#define MOVE "mov x0, x0\n"
#else
#define JUMP "jmp 1f\n1:\n"
#define MOVE "mov %eax, %eax\n"
#endif

__asm__(".pushsection .text\n.balign 4\n"
	"plain_entry:" JUMP "plain_return:" JUMP "ret\n"
	"stepped_entry:" MOVE "stepped_return:" JUMP "ret\n"
	".popsection");

#define LOCAL __attribute__((visibility("hidden")))
LOCAL void plain_entry(void), LOCAL plain_return(void), LOCAL stepped_entry(void),
	LOCAL stepped_return(void);

static void add_point(struct probe_points *points, const struct binary *self, void (*place)(void),
		      bool enters)
{
	uint64_t address = (uintptr_t)place - _r_debug.r_map->l_addr;

	/* The last plan is as a rule nobody's, so these calls are only counted. */
	probe_points_add(points, (struct probe_point){ binary_offset_of(self, address),
						       { .function = MPI_PLANS_MAX - 1,
							 .enters = enters,
							 .returns = !enters } });
}

static uint64_t time_call_ns(void (*function)(void))
{
	uint64_t least_ns = UINT64_MAX;

	for (int round = 0; round < ROUNDS; round++) {
		uint64_t start_ns = monotonic_ns();

		for (int call = 0; call < CALLS_IN_A_ROUND; call++)
			function();
		least_ns = MIN(least_ns, monotonic_ns() - start_ns);
	}
	return least_ns / CALLS_IN_A_ROUND;
}

struct probe_cost probe_cost_measure(const struct mpi_bpf *skeleton, uint32_t slot,
				     enum compute_unit unit)
{
	const struct mpi_process process = { .slot = slot };
	const pid_t pid = getpid();
	AUTO_CLOSE int counter_fd = compute_open(unit, pid), link_fd = -1;
	struct probe_points points = { 0 };
	struct probe_cost cost = { 0 };
	struct probes probes = { 0 };
	struct binary self;
	struct error ignored;

	if (bpf_map_update_elem(bpf_map__fd(skeleton->maps.counters), &slot, &counter_fd, 0) ||
	    bpf_map_update_elem(bpf_map__fd(skeleton->maps.processes), &pid, &process, 0) ||
	    binary_open(&self, "/proc/self/exe", &ignored) < 0)
		return cost;
	add_point(&points, &self, plain_entry, true);
	add_point(&points, &self, plain_return, false);
	add_point(&points, &self, stepped_entry, true);
	add_point(&points, &self, stepped_return, false);
	if (probes_add(&probes, &self, skeleton->progs.on_instruction, &points, &ignored) == 0 &&
	    (link_fd = probe_group_attach(probes.groups, pid)) >= 0) {
		uint64_t stepped_ns = time_call_ns(stepped_entry);

		cost.call_ns = time_call_ns(plain_entry);
		cost.step_ns = stepped_ns - MIN(stepped_ns, cost.call_ns);
	}
	fd_close(&link_fd);
	probes_free(&probes);
	free(points.items);
	binary_close(&self);
	return cost;
}
