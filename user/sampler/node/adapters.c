/* RDMA adapters and physical network interfaces. GUIDs and addresses are never read. */
#include <limits.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "sampler/node/describe.h"
#include "sampler/node/kernel_files.h"

static void add_device(struct item *entry, const char *folder)
{
	AUTO_FREE char *link = xasprintf("%s/device/driver", folder);
	char driver[PATH_MAX] = "";

	if (readlink(link, driver, sizeof(driver) - 1) > 0)
		item_add_text(entry, "driver", basename(driver));
	add_file_number(entry, "numa_node", folder, "device/numa_node");
	add_file_text(entry, "pcie_speed", folder, "device/current_link_speed");
	add_file_number(entry, "pcie_lanes", folder, "device/current_link_width");
}

static void add_port(struct item *port, const char *folder)
{
	uint64_t number;
	struct span state;
	char line[64];

	if (span_to_u64(span_of(basename(folder)), &number))
		item_add_number(port, "port", number);
	/* The line reads "4: ACTIVE". */
	file_read_line(line, sizeof(line), "%s/state", folder);
	state = span_of(line);
	span_take_until(&state, ':');
	item_add_span(port, "state", state);
	add_file_text(port, "link_layer", folder, "link_layer");
	/* The kernel shows a rate even for a port that is down. */
	if (!span_is(span_trim(state), "DOWN"))
		add_file_text(port, "rate", folder, "rate");
}

static void add_adapter(struct item *adapter, const char *folder)
{
	AUTO_GLOB glob_t ports = paths_matching(folder, "ports/*");

	item_add_text(adapter, "name", basename(folder));
	add_file_text(adapter, "type", folder, "hca_type");
	add_file_text(adapter, "board", folder, "board_id");
	add_file_text(adapter, "firmware", folder, "fw_ver");
	add_device(adapter, folder);
	for (size_t i = 0; i < ports.gl_pathc; i++)
		add_port(item_add_entry(item_list(adapter, "ports")), ports.gl_pathv[i]);
}

static void add_interface(struct item *interfaces, const char *folder)
{
	const char *name = basename(folder);
	struct item *interface;

	if (!file_exists("%s/device", folder))
		return;
	interface = item_add_entry(interfaces);
	/* udev makes names such as enx0a1b2c3d4e5f from the hardware address. */
	if (strlen(name) == 15 && name[2] == 'x' && strspn(name + 3, "0123456789abcdef") == 12)
		item_add_span(interface, "name", (struct span){ name, 3 });
	item_add_text(interface, "name", name);
	add_file_text(interface, "state", folder, "operstate");
	add_file_number(interface, "mbit_per_s", folder, "speed");
	add_file_number(interface, "mtu", folder, "mtu");
	add_device(interface, folder);
}

void describe_adapters(struct item *node)
{
	AUTO_GLOB glob_t adapters = paths_matching("/sys/class/infiniband", "*");
	AUTO_GLOB glob_t interfaces = paths_matching("/sys/class/net", "*");

	for (size_t i = 0; i < adapters.gl_pathc; i++)
		add_adapter(item_add_entry(item_list(node, "adapters")), adapters.gl_pathv[i]);
	for (size_t i = 0; i < interfaces.gl_pathc; i++)
		add_interface(item_list(node, "interfaces"), interfaces.gl_pathv[i]);
}
