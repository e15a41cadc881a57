#include "sampler/node/node.h"

#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "sampler/node/describe.h"

static const char *const header_facts[] = {
	"host.vendor",
	"host.product",
	"bios.version",
	"os.name",
	"kernel.release",
	"kernel.parameters",
	"cpu.model",
	"cpu.sockets",
	"cpu.cores",
	"cpu.threads",
	"cpu.offline",
	"cpu.smt",
	"cpu.governor",
	"cpu.turbo",
	"cpu.microcode",
	"memory.total_bytes",
	"memory.transparent_huge_pages",
};

static struct item *describe_in_short(void)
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

void node_describe(struct run *run)
{
	struct item *node = describe_in_short();
	AUTO_BUFFER struct buffer text = { 0 };

	span_copy(span_of(item_text(node, "host.name")), run->host, sizeof(run->host));
	span_copy(span_of(item_text(node, "cpu.model")), run->cpu_name, sizeof(run->cpu_name));
	span_copy(span_of(item_text(node, "cpu.type")), run->cpu_type, sizeof(run->cpu_type));
	file_read_line(run->boot_id, sizeof(run->boot_id), "/proc/sys/kernel/random/boot_id");
	run->clock_hz = item_number(node, "cpu.reference_clock_hz");
	run->sockets = item_number(node, "cpu.sockets");
	run->numa_domains = item_number(node, "memory.numa_domains");
	run->ticks_per_s = (uint64_t)sysconf(_SC_CLK_TCK);
	for (size_t i = 0; i < ARRAY_SIZE(header_facts); i++) {
		buffer_clear(&text);
		buffer_add_printable(&text, item_text(node, header_facts[i]));
		if (text.length)
			run_add_fact(run, header_facts[i], buffer_string(&text));
	}
	item_free(node);
}
