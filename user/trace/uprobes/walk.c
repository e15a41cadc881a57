#include "trace/uprobes/walk.h"

#include <stdlib.h>

#include "lib/base/alloc.h"

/*
 * A probe in the middle of an instruction, or in data among the code, would wreck the program. So
 * only what the flow of control leads to is decoded, and never past the end of a region.
 */
struct walker {
	struct walk *walk;
	bool *is_seen[WALK_REGIONS_MAX]; /* for each byte */
	bool needs_sweep[WALK_REGIONS_MAX], is_swept[WALK_REGIONS_MAX];
	uint64_t *pending;
	size_t pending_count, pending_capacity, code_capacity;
	bool has_handlers, loops_to_entry;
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

static void add_pending(struct walker *walker, uint64_t address)
{
	*ARRAY_APPEND(walker->pending, walker->pending_count, walker->pending_capacity) = address;
}

const struct region *walk_region_around(const struct walk *walk, uint64_t address)
{
	for (size_t i = 0; i < walk->region_count; i++)
		if (address >= walk->regions[i].start && address < walk->regions[i].end)
			return &walk->regions[i];
	return NULL;
}

/* The number of the region around an address, or -1. */
static int enter_region(struct walker *walker, uint64_t address)
{
	struct walk *walk = walker->walk;
	const struct region *known = walk_region_around(walk, address);
	struct region region;

	if (known)
		return (int)(known - walk->regions);
	if (walk->region_count == WALK_REGIONS_MAX ||
	    !region_around(walk->binary, address, &region))
		return -1;
	walk->regions[walk->region_count] = region;
	walker->is_seen[walk->region_count] = xcalloc(region.end - region.start, sizeof(bool));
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
	for (; address < region.end && decode(walker->walk->binary, address, &instruction);
	     address += instruction.size_bytes)
		add_pending(walker, address);
	if (address != region.end)
		walker->pending_count = count_before;
}

/* To avoid a CPU's erratum, the linker of arm64 moves an instruction out of its function. */
static bool is_detour(struct walker *walker, const struct instruction *jump)
{
	const struct binary *binary = walker->walk->binary;
	struct instruction moved, back;

	return enter_region(walker, jump->target) < 0 && decode(binary, jump->target, &moved) &&
	       moved.flow == FLOW_NEXT && decode(binary, moved.address + moved.size_bytes, &back) &&
	       back.flow == FLOW_JUMP && back.target == jump->address + jump->size_bytes;
}

static bool runs_on(enum flow flow)
{
	return flow == FLOW_NEXT || flow == FLOW_CALL || flow == FLOW_BRANCH;
}

static void follow_flow(struct walker *walker, struct instruction *instruction, int index)
{
	uint64_t next = instruction->address + instruction->size_bytes;
	struct walk *walk = walker->walk;

	switch (instruction->flow) {
	case FLOW_RETURN:
		walk->return_count++;
		break;
	case FLOW_COMPUTED_JUMP:
		walker->needs_sweep[index] = walk->has_computed_jump = true;
		break;
	case FLOW_CALL:
		walker->needs_sweep[index] |= walker->has_handlers;
		break;
	case FLOW_BRANCH:
	case FLOW_JUMP:
		walker->loops_to_entry |= index == 0 && instruction->target >= walk->start &&
					  instruction->target <= walk->entry;
		if (!walk_region_around(walk, instruction->target))
			instruction->target = past_stub(walk->binary, instruction->target);
		add_pending(walker, is_detour(walker, instruction) ? next : instruction->target);
		break;
	case FLOW_AWAY:
		walk->jumps_away = true;
		break;
	case FLOW_NEXT:
	case FLOW_TRAP:
		break;
	}
	if (runs_on(instruction->flow) && next < walk->regions[index].end)
		add_pending(walker, next);
}

static void visit(struct walker *walker, uint64_t address)
{
	struct walk *walk = walker->walk;
	int index = enter_region(walker, address);
	bool *is_seen = index < 0 ? NULL :
				    &walker->is_seen[index][address - walk->regions[index].start];
	struct instruction instruction;

	if (is_seen && *is_seen)
		return;
	if (!is_seen || !decode(walk->binary, address, &instruction)) {
		walk->jumps_away = true;
		return;
	}
	*is_seen = true;
	follow_flow(walker, &instruction, index);
	*ARRAY_APPEND(walk->code, walk->code_count, walker->code_capacity) = instruction;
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

static int compare_addresses(const void *left, const void *right)
{
	const struct instruction *a = left, *b = right;

	return (a->address > b->address) - (a->address < b->address);
}

const char *walk_function(const struct binary *binary, uint64_t address, struct walk *walk)
{
	struct walker walker = { .walk = walk,
				 .has_handlers = binary_has_section(binary, ".gcc_except_table") };

	*walk = (struct walk){ .binary = binary, .start = address };
	if (!find_entry(binary, address, &walk->entry))
		return "the kernel cannot probe its first instruction";
	add_pending(&walker, address);
	while (walker.pending_count) {
		visit(&walker, walker.pending[--walker.pending_count]);
		for (size_t i = 0; !walker.pending_count && i < walk->region_count; i++)
			sweep(&walker, i);
	}
	if (walk->code)
		qsort(walk->code, walk->code_count, sizeof(*walk->code), compare_addresses);
	for (size_t i = 0; i < walk->region_count; i++)
		free(walker.is_seen[i]);
	free(walker.pending);
	return walker.loops_to_entry ? "it starts with a loop, whose rounds would count as calls" :
				       NULL;
}

const struct instruction *walk_instruction_at(const struct walk *walk, uint64_t address)
{
	return walk->code ? bsearch(&(struct instruction){ .address = address }, walk->code,
				    walk->code_count, sizeof(*walk->code), compare_addresses) :
			    NULL;
}

const struct instruction *walk_next(const struct walk *walk, const struct instruction *instruction)
{
	uint64_t next = instruction->address + instruction->size_bytes;

	return runs_on(instruction->flow) &&
			       next < walk_region_around(walk, instruction->address)->end ?
		       walk_instruction_at(walk, next) :
		       NULL;
}

void walk_free(struct walk *walk)
{
	free(walk->code);
	walk->code = NULL;
	walk->code_count = 0;
}
