#include "trace/calls/probe_plan.h"

#include "lib/base/alloc.h"
#include "trace/uprobes/sites.h"

/*
 * A return probe never needs a single step, and sees tail calls into other files end too. But it
 * replaces the return address, and the kernel nests no more than 64.
 */
static bool can_divert_return(const struct traced_file *file, const struct walk *walk)
{
	bool stays_within = walk->region_count == 1 && !walk->may_leave_unseen;

	/* What never returns, as _start, may have no return address to replace. */
	return file->is_plain_program && walk->region_count &&
	       (walk->return_count || walk->may_leave_unseen) &&
	       !(walk->calls_itself && stays_within);
}

static void add_points(struct traced_file *file, const struct walk *walk, size_t number,
		       bool needs_result)
{
	bool diverts = can_divert_return(file, walk);
	struct probe_point entry =
		sites_entry(walk, diverts ? ENTRY_NEEDS_STACK_POINTER : ENTRY_NEEDS_NOTHING);

	entry.cookie.function = number;
	entry.cookie.diverts = diverts;
	probe_points_add(&file->instructions, entry);
	if (diverts)
		probe_points_add(&file->diverted, entry);
	else
		sites_add_returns(walk, needs_result, &file->instructions);
}

const char *probe_plan_choose(struct traced_file *file, struct function *function, size_t number,
			      bool needs_result)
{
	struct walk walk;
	const char *obstacle = walk_function(&file->binary, function->address, &walk);

	if (!obstacle) {
		add_points(file, &walk, number, needs_result);
		function->region_count = walk.region_count;
		function->region_marks = xcalloc(walk.region_count + 1, sizeof(uint32_t));
		for (size_t i = 0; i < walk.region_count; i++)
			function->region_marks[i] = sites_region_mark(&walk.regions[i]);
	}
	walk_free(&walk);
	return obstacle;
}
