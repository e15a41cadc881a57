#include "report/read/origin.h"

#include "lib/base/alloc.h"
#include "report/read/labels.h"

#define TOOL_KEY "tool"

void origin_find_host(struct run *run, const char *path)
{
	struct span host;

	if (labels_find(path, span_of("HOST"), &host))
		span_copy(host, run->host, sizeof(run->host));
}

const struct run *origin_keep(struct input *input, const struct run *run, const char *tool)
{
	struct run described = *run;
	struct fact fact = { TOOL_KEY, (char *)tool };

	described.facts = &fact;
	described.fact_count = 1;
	return catalog_keep_run(input->catalog, &described);
}

bool origin_is(const struct run *run, const char *tool)
{
	return run->fact_count == 1 && strcmp(run->facts->key, TOOL_KEY) == 0 &&
	       strcmp(run->facts->text, tool) == 0;
}

unsigned origin_table(const struct block *block)
{
	static const char *const others[] = { "memory", "netdev", "disk" };

	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		if (block_has_scope(block, others[i]))
			return (strcmp(block->name, ORIGIN_ALL_DEVICES) == 0 ? 2U : 4U) << 2 * i;
	return ORIGIN_TIME_TABLE;
}

void origin_refuse_excess(struct input *input, const char *what, int limit)
{
	input_refuse_for(input, NULL, "line %llu goes beyond the limit of %d %s",
			 (unsigned long long)input->lines.number, limit, what);
}
