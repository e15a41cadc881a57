/* Takes one port's readings, from its agent or from sysfs. Runs on the port's own thread. */
#pragma once

#include "lib/base/backoff.h"
#include "sampler/sources/ports/agent.h"
#include "sampler/sources/ports/inventory.h"
#include "sampler/sources/worker.h"

struct counter_file {
	int fd; /* -1 until its first use */
	int failure; /* the errno of the last try, or 0 */
	bool has_worked;
	struct backoff backoff;
};

struct driver_counter {
	struct driver_file meaning; /* never changes, so any thread may look */
	struct counter_file file;
	struct value value;
};

struct probe {
	struct port_listing *listing;

	/* What a reading leaves. */
	uint64_t time_ns;
	struct port_reading reading;
	struct driver_counter *driver; /* one for each of the listing's driver files */
	char link[128]; /* layer, state and rate at the first reading */

	/* The rest is private. */
	enum read_outcome outcome;
	bool has_value; /* this reading has any */
	struct error *problem; /* filled unless the outcome is complete */
	uint32_t unusable; /* see struct driver */
	size_t first_driver_file; /* to be read */
	bool has_lid;
	bool may_have_agent;
	unsigned lid;
	unsigned sysfs_lid;
	struct agent *agent;
	struct backoff agent_backoff;
	int lid_fd;
	struct counter_file standard_files[PORT_COUNTERS];
};

/* Takes the listing over. Touches no device. */
struct probe *probe_new(struct port_listing *listing);

/* For a worker whose context is a probe. On most adapters each value is a firmware command. */
extern const struct worker_ops probe_ops;
