#include "trace/calls/probe_plan.h"

#include "trace/uprobes/sites.h"

const char *probe_plan_choose(struct traced_file *file, struct function *function, size_t number,
			      bool needs_result)
{
	struct walk walk;
	const char *obstacle = walk_function(&file->binary, function->address, &walk);

	if (!obstacle) {
		struct probe_point entry = sites_entry(&walk, ENTRY_NEEDS_NOTHING);

		entry.cookie.function = number;
		/* With a return beside it, a computed jump is most often a switch. */
		entry.cookie.jumps_away = walk.jumps_away ||
					  (walk.has_computed_jump && !walk.return_count);
		if (entry.cookie.jumps_away)
			index_entry(&file->ending_unseen, KEY_OF(function->address))->item = file;
		probe_points_add(&file->points, entry);
		sites_add_returns(&walk, needs_result, &file->points);
		function->region_count = walk.region_count;
		for (size_t i = 0; i < walk.region_count; i++)
			function->region_marks[i] = sites_region_mark(&walk.regions[i]);
	}
	walk_free(&walk);
	return obstacle;
}

void probe_plan_finish(struct traced_file *file)
{
	/* Most callers of a library's function are in other files. */
	if (!binary_dynamic_string(&file->binary, DT_SONAME, 0))
		sites_add_callers(&file->binary, &file->ending_unseen, &file->points);
}
