/*
 * probe_steps LIBRARY: of its functions that return, prints the percentages that take no single
 * step at the entry, none at any return, and in all no more than an empty uprobe and uretprobe.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include "trace/uprobes/locate.h"
#include "trace/uprobes/sites.h"

struct tally {
	double functions, cheap_entries, cheap_returns, as_cheap_as_pair;
};

static void add_function(struct tally *tally, const struct walk *walk)
{
	uint64_t moved_bytes = sites_entry(walk, ENTRY_NEEDS_NOTHING).offset -
			       binary_offset_of(walk->binary, walk->start);
	int entry_steps = !walk_instruction_at(walk, walk->start + moved_bytes)->is_emulated;
	int pair_steps = !walk_instruction_at(walk, walk->start)->is_emulated;
	struct probe_points points = { 0 };
	int return_steps = sites_add_returns(walk, true, &points) > 0;

	tally->functions++;
	tally->cheap_entries += !entry_steps;
	tally->cheap_returns += !return_steps;
	tally->as_cheap_as_pair += entry_steps + return_steps <= pair_steps;
	free(points.items);
}

int main(int argc, char **argv)
{
	struct error error = { .cause = "found no such library" };
	char *path = argc == 2 ? locate_library(argv[1], 0, NULL) : NULL;
	struct tally tally = { 0 };
	struct binary binary;
	uint64_t last = 0;

	if (!path || binary_open(&binary, path, &error) < 0)
		errx(EXIT_FAILURE, "%s", error.cause);
	for (size_t i = 0; i < binary.symbol_count; i++) {
		struct walk walk;

		if (binary.symbols[i].kind != SYMBOL_FUNCTION || binary.symbols[i].address == last)
			continue;
		last = binary.symbols[i].address;
		if (!walk_function(&binary, last, &walk) && walk.return_count)
			add_function(&tally, &walk);
		walk_free(&walk);
	}
	printf("%.1f %.1f %.1f\n", 100 * tally.cheap_entries / tally.functions,
	       100 * tally.cheap_returns / tally.functions,
	       100 * tally.as_cheap_as_pair / tally.functions);
	free(path);
	return 0;
}
