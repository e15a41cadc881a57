/* What each RDMA driver's counters really hold, from its source. Sysfs says none of it. */
#pragma once

#include "lib/model/port_counters.h"

struct driver {
	const char *names; /* a pattern for the kernel's driver, or else for the adapter */
	bool is_omni_path; /* counts flits, and has no InfiniBand agent */
	/* On InfiniBand, the physical function's files count the whole link. */
	bool includes_virtual_functions;

	/* Bit i is set if the driver shows port_counters[i], but with no usable count in it. */
	uint32_t unusable;
	uint32_t unusable_if_emulated; /* on Ethernet ports and virtual functions */

	/* Patterns for files of hw_counters/, or NULL. */
	const char *read_first; /* only this file's read fills the kernel's cache for the others */
	const char *wrapping; /* 32 bits wide, and start again at 0 */
};

/* What a file of hw_counters/ holds. */
struct driver_file {
	const char *name;
	bool is_read_first;
	bool is_level; /* a reading, not a cumulative count */
	bool wraps;
	bool follows_packets; /* can rise as fast as the port receives packets */
	enum port_counter_id stands_for; /* PORT_COUNTERS for none; several for one are added up */
};

/* The driver of the adapter with this directory in sysfs. An unknown one has no peculiarities. */
const struct driver *driver_of(const char *directory);

/* False for the files of hw_counters/ that are left out. */
bool driver_file_is_wanted(const char *name);
struct driver_file driver_file_describe(const struct driver *driver, const char *name);

/* How far a cumulative file rose. `packets` is what the port received meanwhile. */
struct value driver_file_rise(const struct driver_file *file, struct value before,
			      struct value after, struct value packets);
