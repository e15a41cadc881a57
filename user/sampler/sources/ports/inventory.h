/* Which ports sysfs shows, and which counter files. Listing them asks nothing of an adapter. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/options.h"
#include "sampler/sources/ports/drivers.h"

#define ADAPTERS_DIRECTORY "/sys/class/infiniband"
#define PORTS_MAX 256
#define DRIVER_COUNTERS_MAX (SCHEMA_FIELDS_MAX - PORT_COUNTERS)

struct port_listing {
	char *device;
	char *name; /* mlx5_0:1 */
	char *directory;
	unsigned number;
	uint64_t inode; /* of the device: a reloaded driver's has another */
	const struct driver *driver;
	uint32_t counter_files; /* bit i is set if counters/ has port_counters[i] */
	char **driver_files; /* in hw_counters/ */
	size_t driver_file_count;
	size_t unread_file_count; /* those past DRIVER_COUNTERS_MAX */
};

struct inventory {
	struct port_listing **ports; /* by device and number; whoever takes one leaves NULL */
	size_t count;
	bool cut_short; /* at PORTS_MAX */
};

/* Lists the ports that one of the patterns matches, or all if there is none. */
void inventory_take(struct inventory *inventory, const struct string_list *patterns);
void inventory_clear(struct inventory *inventory);

/* Changes when an adapter comes, goes or is renamed; 0 without RDMA. Allocates nothing. */
uint64_t inventory_fingerprint(void);

/* A pattern matches a port's name or its device's. No pattern at all matches too. */
bool port_listing_matches(const struct port_listing *listing, const struct string_list *patterns);
bool port_listing_equal(const struct port_listing *a, const struct port_listing *b);
void port_listing_free(struct port_listing *listing);
