/* Memory: its size, pages, NUMA nodes and modules. */
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "sampler/node/describe.h"
#include "sampler/node/kernel_files.h"
#include "sampler/node/smbios.h"

#define NODE_FOLDER "/sys/devices/system/node"
#define MEMINFO_MAX_BYTES (1 << 16)
#define SMBIOS_MAX_BYTES (1 << 20)

static void add_transparent_huge_pages(struct item *memory)
{
	char line[64];
	struct span choices;

	/* The line reads "always [madvise] never". */
	file_read_line(line, sizeof(line), "/sys/kernel/mm/transparent_hugepage/enabled");
	choices = span_of(line);
	span_take_until(&choices, '[');
	item_add_span(memory, "transparent_huge_pages", span_take_until(&choices, ']'));
}

void describe_memory_summary(struct item *node)
{
	struct item *memory = item_object(node, "memory");
	AUTO_BUFFER struct buffer meminfo = { 0 };
	struct cpuset nodes;

	file_read("/proc/meminfo", MEMINFO_MAX_BYTES, &meminfo);
	add_kib_field(memory, "total_bytes", buffer_span(&meminfo), "MemTotal");
	add_kib_field(memory, "swap_bytes", buffer_span(&meminfo), "SwapTotal");
	item_add_number(memory, "page_bytes", (uint64_t)sysconf(_SC_PAGESIZE));
	add_kib_field(memory, "default_huge_page_bytes", buffer_span(&meminfo), "Hugepagesize");
	add_transparent_huge_pages(memory);
	cpuset_read(NODE_FOLDER "/online", &nodes);
	item_add_nonzero(memory, "numa_domains", cpuset_count(&nodes));
}

static void add_huge_pages(struct item *pools)
{
	AUTO_GLOB glob_t paths = paths_matching("/sys/kernel/mm/hugepages", "hugepages-*kB");

	for (size_t i = 0; i < paths.gl_pathc; i++) {
		struct span name = span_of(basename(paths.gl_pathv[i]));
		struct item *pool = item_add_entry(pools);
		uint64_t kib;

		span_take_until(&name, '-');
		if (span_take_u64(&name, &kib))
			item_add_number(pool, "size_bytes", kib * 1024);
		add_file_number(pool, "count", paths.gl_pathv[i], "nr_hugepages");
	}
}

static void add_numa_node(struct item *entry, int id)
{
	AUTO_FREE char *folder = xasprintf(NODE_FOLDER "/node%d", id);
	AUTO_FREE char *total = xasprintf("Node %d MemTotal", id);
	AUTO_BUFFER struct buffer meminfo = { 0 };

	item_add_number(entry, "id", (uint64_t)id);
	add_file_text(entry, "cpus", folder, "cpulist");
	file_readf(&meminfo, MEMINFO_MAX_BYTES, "%s/meminfo", folder);
	add_kib_field(entry, "total_bytes", buffer_span(&meminfo), total);
	add_file_text(entry, "distances", folder, "distance");
}

void describe_memory_details(struct item *node)
{
	struct item *memory = item_object(node, "memory");
	AUTO_BUFFER struct buffer table = { 0 };
	struct cpuset nodes;

	add_huge_pages(item_list(memory, "huge_pages"));
	cpuset_read(NODE_FOLDER "/online", &nodes);
	cpuset_for_each (id, &nodes)
		add_numa_node(item_add_entry(item_list(memory, "numa_nodes")), id);
	if (file_read("/sys/firmware/dmi/tables/DMI", SMBIOS_MAX_BYTES, &table) == 0)
		smbios_describe_modules(buffer_span(&table), memory);
}
