#include "uprobes/walk.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "uprobes/instruction.h"

/* An instruction, and what the function has on the stack when it gets there. */
struct step {
	uint64_t address;
	int64_t frame_bytes; /* or STACK_UNKNOWN */
};

/*
 * A probe in the middle of an instruction, or in data among the code, would wreck the program. So
 * only what the flow of control leads to is decoded, and never past the end of a region.
 */
struct walker {
	const struct binary *binary;
	struct walk *walk;
	uint64_t start;
	struct step *seen[WALK_REGIONS_MAX]; /* for each byte; all zero until then */
	bool needs_sweep[WALK_REGIONS_MAX], is_swept[WALK_REGIONS_MAX];
	struct step *pending;
	size_t pending_count, pending_capacity, return_capacity;
	size_t unseen_exit_count;
	bool has_handlers, loops_to_entry;
	bool frames_disagree; /* as after a call that never returns */
};

static bool decode(const struct binary *binary, uint64_t address, struct instruction *instruction)
{
	return instruction_decode(binary_bytes_at(binary, address), address, instruction);
}

/* A library reaches even its own exported functions through the PLT. */
static uint64_t past_stub(const struct binary *binary, uint64_t address)
{
	uint64_t slot = instruction_stub_slot(binary_bytes_at(binary, address), address);
	uint64_t target = slot ? binary_slot_target(binary, slot) : 0;

	return target ? target : address;
}

static void add_pending(struct walker *walker, uint64_t address, int64_t frame_bytes)
{
	walker->pending = array_reserve(walker->pending, &walker->pending_capacity,
					walker->pending_count + 1, sizeof(*walker->pending));
	walker->pending[walker->pending_count++] = (struct step){ address, frame_bytes };
}

/* The number of the region around an address, or -1. */
static int enter_region(struct walker *walker, uint64_t address)
{
	struct walk *walk = walker->walk;
	struct region region;

	for (size_t i = 0; i < walk->region_count; i++)
		if (address >= walk->regions[i].start && address < walk->regions[i].end)
			return (int)i;
	if (walk->region_count == WALK_REGIONS_MAX ||
	    !region_around(walker->binary, address, &region))
		return -1;
	walk->regions[walk->region_count] = region;
	walker->seen[walk->region_count] = xcalloc(region.end - region.start, sizeof(struct step));
	return (int)walk->region_count++;
}

/*
 * No jump that we can read leads to the cases of a switch, or to the handlers of exceptions. They
 * are found by taking all of the region for code, if it decodes exactly to its end.
 */
static void sweep(struct walker *walker, size_t index)
{
	struct region region = walker->walk->regions[index];
	size_t count_before = walker->pending_count;
	struct instruction instruction;
	uint64_t address = region.start;

	if (!walker->needs_sweep[index] || walker->is_swept[index])
		return;
	walker->is_swept[index] = true;
	for (; address < region.end && decode(walker->binary, address, &instruction);
	     address += instruction.size_bytes)
		add_pending(walker, address, STACK_UNKNOWN);
	if (address != region.end)
		walker->pending_count = count_before;
}

static void add_return(struct walker *walker, uint64_t address, int index)
{
	struct walk *walk = walker->walk;

	walk->returns = array_reserve(walk->returns, &walker->return_capacity,
				      walk->return_count + 1, sizeof(*walk->returns));
	walk->returns[walk->return_count++] =
		(struct return_site){ address, walk->regions[index].start };
}

static void visit(struct walker *walker, struct step step)
{
	uint64_t address = step.address;
	int64_t frame_bytes = STACK_UNKNOWN;
	struct walk *walk = walker->walk;
	int index = enter_region(walker, address);
	struct instruction instruction;
	struct step *seen;

	if (index < 0 || !decode(walker->binary, address, &instruction)) {
		walker->unseen_exit_count++;
		return;
	}
	seen = &walker->seen[index][address - walk->regions[index].start];
	if (seen->address) {
		walker->frames_disagree |= step.frame_bytes != STACK_UNKNOWN &&
					   step.frame_bytes != seen->frame_bytes;
		return;
	}
	*seen = step;
	if (step.frame_bytes != STACK_UNKNOWN && instruction.pushed_bytes != STACK_UNKNOWN)
		frame_bytes = step.frame_bytes + instruction.pushed_bytes;
	switch (instruction.flow) {
	case FLOW_RETURN:
		add_return(walker, address, index);
		return;
	case FLOW_COMPUTED_JUMP:
		walker->needs_sweep[index] = true;
		if (index == 0 && frame_bytes == 0 && instruction.takes_probe)
			walk->tail_jump = address;
		/* fall through */
	case FLOW_AWAY:
		walker->unseen_exit_count++;
		return;
	case FLOW_TRAP:
		return;
	case FLOW_CALL:
		walk->calls_itself |= instruction.target == walker->start;
		walker->needs_sweep[index] |= walker->has_handlers;
		break;
	case FLOW_BRANCH:
	case FLOW_JUMP:
		walker->loops_to_entry |= index == 0 && instruction.target >= walker->start &&
					  instruction.target <= walk->entry;
		add_pending(walker, past_stub(walker->binary, instruction.target), frame_bytes);
		break;
	case FLOW_NEXT:
		break;
	}
	if (instruction.flow != FLOW_JUMP &&
	    address + instruction.size_bytes < walk->regions[index].end)
		add_pending(walker, address + instruction.size_bytes, frame_bytes);
}

static bool find_entry(const struct binary *binary, uint64_t address, uint64_t *entry)
{
	struct instruction instruction;

	for (*entry = address; decode(binary, *entry, &instruction);
	     *entry += instruction.size_bytes)
		if (instruction.takes_probe || !instruction.keeps_frame)
			return instruction.takes_probe;
	return false;
}

const char *walk_function(const struct binary *binary, uint64_t address, struct walk *walk)
{
	struct walker walker = { .binary = binary,
				 .walk = walk,
				 .start = address,
				 .has_handlers = binary_has_section(binary, ".gcc_except_table") };

	*walk = (struct walk){ 0 };
	if (!find_entry(binary, address, &walk->entry))
		return "the kernel cannot probe its first instruction";
	add_pending(&walker, address, 0);
	while (walker.pending_count) {
		visit(&walker, walker.pending[--walker.pending_count]);
		/* Sweeps come last, as they know nothing of the stack. */
		for (size_t i = 0; !walker.pending_count && i < walk->region_count; i++)
			sweep(&walker, i);
	}
	walk->may_leave_unseen = walker.unseen_exit_count > 0;
	if (walker.unseen_exit_count > 1 || walker.frames_disagree)
		walk->tail_jump = 0;
	for (size_t i = 0; i < walk->region_count; i++)
		free(walker.seen[i]);
	free(walker.pending);
	return walker.loops_to_entry ? "it starts with a loop, whose rounds would count as calls" :
				       NULL;
}
