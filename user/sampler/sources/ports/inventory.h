/* Which ports sysfs shows, and which counter files. Listing them asks nothing of an adapter. */
#pragma once

#include "lib/base/directory.h"
#include "lib/base/index.h"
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
	struct directory driver_files; /* in hw_counters/ */
	size_t driver_file_count; /* of those, so many are read: DRIVER_COUNTERS_MAX at most */
};

/*
 * Adds a listing, by its name, for each port that one of the patterns matches. False if there are
 * more than PORTS_MAX.
 */
bool inventory_take(struct index *listings, const struct string_list *patterns);

/* Changes when an adapter comes, goes or is renamed; 0 without RDMA. Allocates nothing. */
uint64_t inventory_fingerprint(void);

/* A pattern matches a port's name or its device's. No pattern at all matches too. */
bool port_listing_matches(const struct port_listing *listing, const struct string_list *patterns);
bool port_listing_equal(const struct port_listing *a, const struct port_listing *b);
void port_listing_free(void *item);
