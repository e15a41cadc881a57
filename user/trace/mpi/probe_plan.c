#include "trace/mpi/probe_plan.h"

#include <stdlib.h>

#include "mpi.skel.h"
#include "trace/uprobes/sites.h"

/*
 * Open MPI's MPI_Start ends by jumping to a transport, where no probe can follow. As it has no
 * output, the call can be recorded at the jump.
 */
static void add_jumps_away(const struct walk *walk, uint32_t plan, struct probe_points *points)
{
	for (const struct instruction *at = walk->code; at < walk->code + walk->code_count; at++)
		if ((at->flow == FLOW_COMPUTED_JUMP || at->flow == FLOW_AWAY) && at->takes_probe &&
		    walk_region_around(walk, at->address) == walk->regions)
			probe_points_add(
				points,
				(struct probe_point){
					.offset = binary_offset_of(walk->binary, at->address),
					.cookie = { .function = plan, .jumps_away = true } });
}

/* arm64 simulates a return, and steps nearly every first instruction. */
static unsigned count_steps(const struct walk *walk, struct probe_point entry,
			    size_t probed_return_count)
{
#ifdef __aarch64__
	return 1;
#else
	const struct instruction *first = walk_instruction_at(walk, walk->entry);
	bool is_moved = first && entry.offset != binary_offset_of(walk->binary, walk->entry);

	return !(is_moved || (first && first->is_emulated)) +
	       (probed_return_count && probed_return_count == walk->return_count);
#endif
}

/* If a call leaves by a way that has no probe, the next call notices and the trace is refused. */
static void add_function(struct probe_points *points, const struct binary *binary,
			 struct library_function *function, uint32_t plan)
{
	enum function_kind kind = function->signature.function->kind;
	struct probe_point entry = { .offset = function->offset, .cookie.enters = true };
	struct walk walk = { 0 };

	/* The plan of MPI_Init finds variables by their distance from the probe. */
	if (!walk_function(binary, function->address, &walk) && kind != KIND_INIT)
		entry = sites_entry(&walk, ENTRY_NEEDS_ARGUMENTS);
	entry.cookie.function = plan;
	probe_points_add(points, entry);
	function->step_count = count_steps(&walk, entry, sites_add_returns(&walk, true, points));
	if (kind == KIND_START)
		add_jumps_away(&walk, plan, points);
	walk_free(&walk);
}

/* The kernel would leave such a probe out in silence, and the trace would lack the calls. */
static int check_entries(const struct library *library, struct error *err)
{
	for (size_t i = 0; i < library->function_count; i++) {
		uint64_t address = library->functions[i].address;
		struct instruction first;

		if (!instruction_decode(binary_bytes_at(&library->binary, address), address,
					&first) ||
		    !first.takes_probe)
			return error_set(err, "use another build of the MPI library",
					 "MPI_%s: the kernel cannot probe its first instruction",
					 library->functions[i].signature.name);
	}
	return 0;
}

int probe_plan_add(struct probes *probes, const struct library *library,
		   const struct mpi_bpf *skeleton, uint32_t first_plan, struct error *err)
{
	const struct binary *binary = &library->binary;
	struct probe_points points = { 0 };
	int result;

	if (check_entries(library, err) < 0)
		return -1;
	for (uint32_t i = 0; i < library->function_count; i++)
		add_function(&points, binary, &library->functions[i], first_plan + i);
	result = probes_add(probes, binary, skeleton->progs.on_instruction, &points, err);
	free(points.items);
	return result;
}
