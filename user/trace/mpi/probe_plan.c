#include "trace/mpi/probe_plan.h"

#include <stdlib.h>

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
static unsigned count_steps(bool is_entry_emulated, bool are_returns_stepped)
{
#ifdef __aarch64__
	return 1;
#else
	return !is_entry_emulated + are_returns_stepped;
#endif
}

/* If a call leaves by a way that has no probe, the next call notices and the trace is refused. */
static int add_function(struct probe_points *points, const struct binary *binary,
			struct library_function *function, uint32_t plan, struct error *err)
{
	enum function_kind kind = function->signature.function->kind;
	struct probe_point entry = { .offset = function->offset, .cookie.enters = true };
	struct instruction first;
	size_t count_before, steps;
	struct walk walk;

	/* The kernel would leave such a probe out in silence, and the trace would lack the calls.
	 */
	if (!instruction_decode(binary_bytes_at(binary, function->address), function->address,
				&first) ||
	    !first.takes_probe)
		return error_set(err, "use another build of the MPI library",
				 "MPI_%s: the kernel cannot probe its first instruction",
				 function->signature.name);
	/* The plan of MPI_Init finds variables by their distance from the probe. */
	if (!walk_function(binary, function->address, &walk) && kind != KIND_INIT)
		entry = sites_entry(&walk, ENTRY_NEEDS_ARGUMENTS);
	entry.cookie.function = plan;
	probe_points_add(points, entry);
	count_before = points->count;
	steps = sites_add_returns(&walk, true, points);
	function->step_count = count_steps(first.is_emulated || entry.offset != function->offset,
					   steps && steps == points->count - count_before);
	if (kind == KIND_START)
		add_jumps_away(&walk, plan, points);
	walk_free(&walk);
	return 0;
}

int probe_plan_add(struct probes *probes, const struct library *library,
		   const struct bpf_program *program, uint32_t first_plan, struct error *err)
{
	struct probe_points points = { 0 };
	int result = 0;

	for (uint32_t i = 0; i < library->function_count && !result; i++)
		result = add_function(&points, &library->binary, &library->functions[i],
				      first_plan + i, err);
	result = result ?: probes_add(probes, &library->binary, program, &points, err);
	free(points.items);
	return result;
}
