/* The source of each NUMA node's memory, and of who allocates it. */
#include <stdlib.h>

#include "lib/base/alloc.h"
#include "sampler/sources/proc/proc_file.h"
#include "sampler/sources/source.h"

#define FOLDER "/sys/devices/system/node/"

enum { TOTAL, FREE, USED, MISSED, LOCAL, REMOTE, FIELD_TOTAL, FIRST_COUNT = MISSED };

static const struct field fields[FIELD_TOTAL] = {
	[TOTAL] = { .name = "total_bytes", .kind = FIELD_LAST },
	[FREE] = { .name = "free_bytes", .kind = FIELD_LEVEL, .at_most = "total_bytes" },
	[USED] = { .name = "used_bytes", .kind = FIELD_LEVEL, .at_most = "total_bytes" },
	[MISSED] = { .name = "missed_allocations" },
	[LOCAL] = { .name = "local_allocations" },
	[REMOTE] = { .name = "remote_allocations" },
};

/* In the order of meminfo, whose lines start with "Node N ", and then of numastat. */
static const char *const keys[FIELD_TOTAL] = {
	[TOTAL] = "MemTotal:",	 [FREE] = "MemFree:",	  [USED] = "MemUsed:",
	[MISSED] = "numa_miss ", [LOCAL] = "local_node ", [REMOTE] = "other_node ",
};

struct node {
	char *name; /* NULL until it has been online */
	char *meminfo_path, *numastat_path;
	char *level_keys[FIRST_COUNT];
	struct proc_file meminfo, numastat;
	struct value readings[FIELD_TOTAL], previous[FIELD_TOTAL];
};

struct numa {
	const struct schema *schema;
	struct proc_file online_file;
	struct cpuset online;
	struct node *nodes; /* by number */
	size_t node_capacity;
	struct buffer text;
};

static struct node *node_at(struct numa *numa, int number)
{
	struct node *node;

	numa->nodes =
		array_reserve(numa->nodes, &numa->node_capacity, (size_t)number + 1, sizeof(*node));
	node = &numa->nodes[number];
	if (node->name)
		return node;
	node->name = xasprintf("node%d", number);
	node->meminfo_path = xasprintf(FOLDER "%s/meminfo", node->name);
	node->numastat_path = xasprintf(FOLDER "%s/numastat", node->name);
	node->meminfo = proc_file_at(node->meminfo_path, false);
	node->numastat = proc_file_at(node->numastat_path, false);
	for (int i = 0; i < FIRST_COUNT; i++)
		node->level_keys[i] = xasprintf("Node %d %s", number, keys[i]);
	for (int i = FIRST_COUNT; i < FIELD_TOTAL; i++)
		node->previous[i] = value_none(STATE_MISSING);
	return node;
}

static struct value find(const struct buffer *text, size_t *from, const char *key, uint64_t unit)
{
	uint64_t number;

	return span_find_number(buffer_span(text), from, key, &number) ? value_ok(number * unit) :
									 value_none(STATE_MISSING);
}

static void read_node(struct node *node, struct buffer *text)
{
	size_t from = 0;

	proc_file_read(&node->meminfo, text);
	for (int i = 0; i < FIRST_COUNT; i++)
		node->readings[i] = find(text, &from, node->level_keys[i], 1024);
	from = 0;
	proc_file_read(&node->numastat, text);
	for (int i = FIRST_COUNT; i < FIELD_TOTAL; i++)
		node->readings[i] = find(text, &from, keys[i], 1);
}

static void add_node(const struct numa *numa, struct node *node, bool kernel_counts,
		     struct sampling *sample)
{
	struct value *values = record_add_values(sample->record, numa->schema, node->name,
						 sample->now_ns - sample->previous_ns);

	memcpy(values, node->readings, FIRST_COUNT * sizeof(*values));
	for (int i = FIRST_COUNT; i < FIELD_TOTAL; i++)
		values[i] = value_advance(&node->previous[i], kernel_counts ?
								      node->readings[i] :
								      value_none(STATE_MISSING));
}

static void numa_sample(void *state, struct sampling *sample)
{
	struct numa *numa = state;
	bool kernel_counts = false; /* with vm.numa_stat=0 all counts stay at zero */
	int limit;

	/* The memory of a GPU or a CXL card comes online as a node when its driver loads. */
	if (proc_file_read(&numa->online_file, &numa->text))
		cpuset_parse(buffer_span(&numa->text), &numa->online);
	limit = cpuset_limit(&numa->online);
	for (int number = 0; number < limit; number++) {
		if (cpuset_has(&numa->online, number)) {
			struct node *node = node_at(numa, number);

			read_node(node, &numa->text);
			kernel_counts |= node->readings[LOCAL].count ||
					 node->readings[REMOTE].count;
		}
	}
	for (int number = 0; number < limit; number++)
		if (cpuset_has(&numa->online, number))
			add_node(numa, &numa->nodes[number], kernel_counts, sample);
}

static int numa_open(const struct source_config *cfg, struct run *run, void **state,
		     struct error *err)
{
	struct numa *numa = *state = xcalloc(1, sizeof(*numa));

	numa->online_file = proc_file_at(FOLDER "online", false);
	if (proc_file_open(&numa->online_file, "use a kernel with CONFIG_NUMA", err) < 0)
		return -1;
	numa->schema = run_add_schema(run, schema_new("numa", NULL, fields, FIELD_TOTAL));
	return 0;
}

static void numa_close(void *state)
{
	struct numa *numa = state;

	for (size_t number = 0; number < numa->node_capacity; number++) {
		struct node *node = &numa->nodes[number];

		if (!node->name)
			continue;
		proc_file_close(&node->meminfo);
		proc_file_close(&node->numastat);
		for (int i = 0; i < FIRST_COUNT; i++)
			free(node->level_keys[i]);
		free(node->meminfo_path);
		free(node->numastat_path);
		free(node->name);
	}
	proc_file_close(&numa->online_file);
	buffer_free(&numa->text);
	free(numa->nodes);
	free(numa);
}

const struct source_ops numa_source = {
	.name = "numa",
	.open = numa_open,
	.sample = numa_sample,
	.close = numa_close,
};
