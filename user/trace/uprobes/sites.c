#include "trace/uprobes/sites.h"

#include "lib/base/alloc.h"

#define WORD_BYTES 8
/* Of the instructions that a moved probe leaves out of a call's time. */
#define LIGHT_RUN_MAX 16
/*
 * A branch is trapped when it goes the other way, too, but a call passes only some of them. A
 * single step costs 2 to 4 such traps, and 15 in a virtual machine.
 */
#define BRANCHES_IN_A_REGION_MAX 6
/* In one file. */
#define PROBED_CALLERS_MAX 4096

uint32_t sites_region_mark(const struct region *region)
{
	return region->start & ((1 << COOKIE_REGION_BITS) - 1);
}

static struct probe_point point_at(const struct walk *walk, uint64_t address)
{
	const struct region *region = walk_region_around(walk, address);

	return (struct probe_point){ .offset = binary_offset_of(walk->binary, address),
				     .cookie.region = region ? sites_region_mark(region) : 0 };
}

static bool jumps_to(const struct instruction *instruction, uint64_t address)
{
	return instruction->flow != FLOW_CALL && instruction->target == address;
}

static bool is_jumped_to(const struct walk *walk, uint64_t address)
{
	for (size_t i = 0; i < walk->code_count; i++)
		if (jumps_to(&walk->code[i], address))
			return true;
	return false;
}

static bool has_point_at(const struct probe_points *points, size_t first, uint64_t offset)
{
	for (size_t i = first; i < points->count; i++)
		if (points->items[i].offset == offset)
			return true;
	return false;
}

static bool set_frame(union probe_cookie *cookie, struct register_sum stack)
{
	cookie->frame_words = (uint64_t)stack.constant / WORD_BYTES;
	cookie->frame_is_by_bp = stack.base == REGISTER_BP;
	return (stack.base == REGISTER_SP || stack.base == REGISTER_BP) && !stack.is_narrow &&
	       (int64_t)cookie->frame_words * WORD_BYTES == stack.constant;
}

static bool set_result(union probe_cookie *cookie, struct register_sum result)
{
	bool is_constant = result.base == NO_REGISTER;
	int64_t constant = result.is_narrow ? (int32_t)result.constant : result.constant;

	cookie->result_is_constant = is_constant;
	cookie->result_is_narrow = result.is_narrow;
	cookie->result = is_constant ? constant : result.base - REGISTER_AX;
	return constant == (is_constant ? cookie->result : 0);
}

static bool may_skip_at_entry(const struct instruction *instruction, uint32_t needs)
{
	if (!instruction->is_light || instruction->written & needs)
		return false;
	return !(instruction->written & 1U << REGISTER_SP) ||
	       (instruction->assigned == REGISTER_SP && instruction->value.base == REGISTER_SP);
}

static bool move_entry(const struct walk *walk, uint32_t needs, struct probe_point *point)
{
	const struct instruction *at = walk_instruction_at(walk, walk->entry);
	struct register_sum stack = { .base = REGISTER_SP };

	for (int i = 0; at && !at->is_emulated; i++) {
		if (i == LIGHT_RUN_MAX || !may_skip_at_entry(at, needs))
			return false;
		if (at->assigned == REGISTER_SP)
			stack.constant -= at->value.constant;
		at = walk_next(walk, at);
		if (at && (is_jumped_to(walk, at->address) ||
			   binary_has_symbol_at(walk->binary, at->address)))
			return false;
	}
	/* A switch may lead back to a test at the top of its loop, but never into the prologue. */
	if (!at || (walk->has_computed_jump && at->flow == FLOW_BRANCH))
		return false;
	*point = point_at(walk, at->address);
	return set_frame(&point->cookie, stack);
}

struct probe_point sites_entry(const struct walk *walk, uint32_t needs)
{
	struct probe_point point;

	if (!move_entry(walk, needs, &point))
		point = point_at(walk, walk->entry);
	point.cookie.enters = true;
	return point;
}

/* The search, backwards from one return instruction, for the jumps by which all calls get there. */
struct search {
	const struct walk *walk;
	struct probe_points *points;
	size_t first_point; /* of this function */
	bool needs_result;
	size_t step_count;
	size_t branch_count; /* without checks of the stack guard, which always go one way */
	bool has_guard_check, has_branch_not_taken, has_jump, has_step;
};

/* What the return will see, in terms of the registers at some instruction before it. */
struct outlook {
	struct register_sum stack, result;
};

/* Restates a sum by the registers before the instruction. False if that cannot be done. */
static bool rewind_sum(struct register_sum *sum, const struct instruction *instruction)
{
	if (sum->base == NO_REGISTER || !(instruction->written & 1U << sum->base))
		return true;
	if (instruction->assigned != sum->base || (sum->constant && instruction->value.is_narrow))
		return false;
	sum->base = instruction->value.base;
	sum->constant += instruction->value.constant;
	sum->is_narrow |= instruction->value.is_narrow;
	return true;
}

static bool is_in_loop(const struct walk *walk, const struct instruction *start)
{
	AUTO_FREE bool *is_seen = xcalloc(walk->code_count, sizeof(bool));
	AUTO_FREE size_t *pending = xcalloc(walk->code_count + 1, sizeof(size_t));
	size_t count = 1, own = (size_t)(start - walk->code);

	for (pending[0] = own; count && !is_seen[own];) {
		const struct instruction *at = &walk->code[pending[--count]];
		const struct instruction *ways[] = {
			walk_next(walk, at),
			at->flow == FLOW_CALL ? NULL : walk_instruction_at(walk, at->target)
		};

		for (size_t i = 0; i < ARRAY_SIZE(ways); i++)
			if (ways[i] && !is_seen[ways[i] - walk->code]) {
				pending[count] = (size_t)(ways[i] - walk->code);
				is_seen[pending[count++]] = true;
			}
	}
	return is_seen[own];
}

static bool note_branch(struct search *search, const struct instruction *branch, bool is_taken)
{
	if (branch > search->walk->code && branch[-1].reads_stack_guard) {
		search->has_guard_check = true;
		return true;
	}
	search->has_branch_not_taken |= !is_taken;
	return ++search->branch_count <= BRANCHES_IN_A_REGION_MAX &&
	       !is_in_loop(search->walk, branch);
}

static bool add_probe(struct search *search, const struct instruction *at, bool is_taken,
		      struct outlook outlook)
{
	struct probe_point point = point_at(search->walk, at->address);

	if (!set_frame(&point.cookie, outlook.stack) ||
	    (search->needs_result && !set_result(&point.cookie, outlook.result)) ||
	    has_point_at(search->points, search->first_point, point.offset))
		return false;
	point.cookie.returns = true;
	point.cookie.is_conditional = at->flow == FLOW_BRANCH;
	point.cookie.condition = at->condition ^ !is_taken;
	probe_points_add(search->points, point);
	search->has_jump |= at->flow == FLOW_JUMP;
	return !point.cookie.is_conditional || note_branch(search, at, is_taken);
}

static bool add_jump(struct search *search, const struct instruction *jump, bool is_taken,
		     struct outlook outlook)
{
	return jump->is_emulated && add_probe(search, jump, is_taken, outlook);
}

/* Where the other ways jump to the epilogue, only the one that runs into it takes a single step. */
static bool add_step(struct search *search, const struct instruction *at, struct outlook outlook)
{
	search->has_step = true;
	return search->has_jump && at->takes_probe && !is_jumped_to(search->walk, at->address) &&
	       add_probe(search, at, true, outlook);
}

/* A check of the stack guard may jump over the call that ends the program. */
static bool follows_guard_failure(const struct walk *walk, const struct instruction *at)
{
	return at - walk->code >= 3 && at[-3].reads_stack_guard && jumps_to(at - 2, at->address) &&
	       at[-1].flow == FLOW_CALL;
}

static bool add_ways_to(struct search *search, const struct instruction *at)
{
	struct outlook outlook = { .stack.base = REGISTER_SP, .result.base = REGISTER_AX };
	const struct walk *walk = search->walk;

	for (int i = 0; i < LIGHT_RUN_MAX; i++, at--) {
		struct outlook earlier = outlook;

		if (at->address == walk->start ||
		    at->address == walk_region_around(walk, at->address)->start)
			return false;
		for (size_t j = 0; j < walk->code_count; j++)
			if (jumps_to(&walk->code[j], at->address) &&
			    !add_jump(search, &walk->code[j], true, outlook))
				return false;
		if (at == walk->code)
			return true;
		/* Instructions overlap where a jump skips a prefix. */
		if (at[-1].address + at[-1].size_bytes > at->address)
			return false;
		if (walk_next(walk, at - 1) != at || follows_guard_failure(walk, at))
			return true;
		if (at[-1].flow == FLOW_BRANCH)
			return add_jump(search, at - 1, false, outlook);
		if (!at[-1].is_light || !rewind_sum(&earlier.stack, at - 1) ||
		    (search->needs_result && !rewind_sum(&earlier.result, at - 1)))
			return add_step(search, at, outlook);
		outlook = earlier;
	}
	return false;
}

/* False, and nothing is added, if the return instruction is the better place or the only one. */
static bool move_return(struct search *search, const struct instruction *at)
{
	struct search trial = *search;
	size_t count_before = search->points->count;
	bool is_moved = add_ways_to(&trial, at) && search->points->count > count_before;
	bool has_branch = trial.branch_count > search->branch_count;

	/* The cases of a switch may begin anywhere, except past the check of the stack guard. */
	if (search->walk->has_computed_jump)
		is_moved &= trial.has_guard_check && !has_branch && !trial.has_step;
	/* A return that only taken branches lead to is one that the compiler thinks rare. */
	else if (has_branch)
		is_moved &= trial.has_guard_check || trial.has_branch_not_taken || trial.has_jump;
	if (!is_moved) {
		search->points->count = count_before;
		return false;
	}
	search->branch_count = trial.branch_count;
	search->step_count += trial.has_step;
	return true;
}

size_t sites_add_returns(const struct walk *walk, bool needs_result, struct probe_points *points)
{
	struct search search = { walk, points, points->count, .needs_result = needs_result };
	const struct region *region = NULL;

	for (const struct instruction *at = walk->code; at < walk->code + walk->code_count; at++) {
		struct probe_point point;

		if (at->flow != FLOW_RETURN)
			continue;
		/* So that all functions that end in a region agree on its probes. */
		if (region != walk_region_around(walk, at->address))
			search.branch_count = 0;
		region = walk_region_around(walk, at->address);
		if (move_return(&search, at))
			continue;
		point = point_at(walk, at->address);
		point.cookie.returns = true;
		probe_points_add(points, point);
		search.step_count++;
	}
	return search.step_count;
}

/* Bytes that look like a call are one only if the flow of their function's code leads there. */
static void add_after_call(struct walk *caller, const struct binary *binary, uint64_t address,
			   struct probe_points *points)
{
	const struct instruction *call, *next;
	struct probe_point point;
	struct region region;

	if (!region_around(binary, address, &region))
		return;
	if (region.start != caller->start) {
		walk_free(caller);
		walk_function(binary, region.start, caller);
	}
	call = walk_instruction_at(caller, address);
	next = call && call->flow == FLOW_CALL ? walk_next(caller, call) : NULL;
	/* Where other ways join, the probe would slow them, and take a longjmp for a return. */
	if (!next || !next->takes_probe || is_jumped_to(caller, next->address))
		return;
	point = point_at(caller, next->address);
	point.cookie.returns = point.cookie.has_returned = true;
	if (!has_point_at(points, 0, point.offset))
		probe_points_add(points, point);
}

void sites_add_callers(const struct binary *binary, const struct index *callees,
		       struct probe_points *points)
{
	size_t most = points->count + PROBED_CALLERS_MAX;
	struct walk caller = { 0 };
	GElf_Phdr segment;

	for (int i = 0; callees->count && gelf_getphdr(binary->elf, i, &segment); i++) {
		struct span code = binary_bytes_at(binary, segment.p_vaddr);

		if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_X))
			continue;
		for (size_t at = 0; at < code.length && points->count < most; at++) {
			uint64_t address = segment.p_vaddr + at;
			uint64_t target = instruction_call_target(span_after(code, at), address);

			if (target && index_find(callees, KEY_OF(target)))
				add_after_call(&caller, binary, address, points);
		}
	}
	walk_free(&caller);
}
