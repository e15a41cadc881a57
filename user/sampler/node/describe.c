#include "sampler/node/describe.h"

struct item *describe_in_short(void)
{
	struct item *node = item_new();

	describe_system_summary(node);
	describe_cpu_summary(node);
	describe_memory_summary(node);
	return node;
}

struct item *describe_in_full(void)
{
	struct item *node = describe_in_short();

	describe_system_details(node);
	describe_cpu_details(node);
	describe_memory_details(node);
	describe_adapters(node);
	describe_file_system(node);
	item_prune(node);
	return node;
}
