#include "mpi/places.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "mpi.skel.h"
#include "uprobes/walk.h"

struct points {
	struct probe_point *items;
	size_t count, capacity;
};

/* Functions may share their ends. */
static void add_point(struct points *points, uint64_t offset, uint64_t cookie)
{
	for (size_t i = 0; i < points->count; i++)
		if (points->items[i].offset == offset)
			return;
	points->items = array_reserve(points->items, &points->capacity, points->count + 1,
				      sizeof(*points->items));
	points->items[points->count++] = (struct probe_point){ offset, cookie };
}

/*
 * False if they cannot all be found. A function that is refused anyway makes do with those that
 * can: to miss its end only takes a call from the profile, and is reported.
 */
static bool add_ends(struct points *instructions, struct points *tail_jumps,
		     const struct binary *binary, const struct library_function *function)
{
	bool is_refused = function->signature.function->kind == KIND_REFUSED;
	uint64_t address = function->address;
	struct walk walk;
	bool is_enough = !walk_function(binary, address, &walk) &&
			 (!walk.may_leave_unseen || is_refused ||
			  (walk.tail_jump && walk.tail_jump != address));

	for (size_t i = 0; is_enough && i < walk.return_count; i++)
		is_enough = walk.returns[i].address != address;
	for (size_t i = 0; is_enough && i < walk.return_count; i++)
		add_point(instructions, binary_offset_of(binary, walk.returns[i].address), 0);
	if (is_enough && walk.tail_jump && walk.tail_jump != address)
		add_point(tail_jumps, binary_offset_of(binary, walk.tail_jump), 0);
	free(walk.returns);
	return is_enough;
}

int places_add(struct probes *probes, const struct library *library, const struct mpi_bpf *skeleton,
	       uint32_t first_plan, bool may_unwind, struct error *err)
{
	const struct binary *binary = &library->binary;
	struct points entries = { 0 }, instructions = { 0 }, tail_jumps = { 0 }, diverted = { 0 };
	bool has_failed;

	for (size_t i = 0; i < library->function_count; i++) {
		const struct library_function *function = &library->functions[i];
		bool is_diverted = !may_unwind ||
				   !add_ends(&instructions, &tail_jumps, binary, function);

		add_point(&entries, function->offset,
			  first_plan + i + (is_diverted ? MPI_COOKIE_DIVERTED : 0));
		if (is_diverted)
			add_point(&diverted, function->offset, 0);
	}
	for (size_t i = 0; i < tail_jumps.count; i++)
		add_point(&diverted, tail_jumps.items[i].offset, 0);
	has_failed = probes_add(probes, binary, skeleton->progs.on_entry, PROBE_INSTRUCTION,
				entries.items, entries.count, err) < 0 ||
		     probes_add(probes, binary, skeleton->progs.on_return_instruction,
				PROBE_INSTRUCTION, instructions.items, instructions.count,
				err) < 0 ||
		     probes_add(probes, binary, skeleton->progs.on_tail_jump, PROBE_INSTRUCTION,
				tail_jumps.items, tail_jumps.count, err) < 0 ||
		     probes_add(probes, binary, skeleton->progs.on_diverted_return, PROBE_RETURN,
				diverted.items, diverted.count, err) < 0;
	free(entries.items);
	free(instructions.items);
	free(tail_jumps.items);
	free(diverted.items);
	return has_failed ? -1 : 0;
}
