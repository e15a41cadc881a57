/* Takes one port's readings, from its agent or from sysfs. Runs on the port's own thread. */
#pragma once

#include "sampler/sources/ports/agent.h"
#include "sampler/sources/ports/backoff.h"
#include "sampler/sources/ports/inventory.h"

enum probe_outcome {
	PROBE_COMPLETE,
	PROBE_INCOMPLETE, /* some of the port's counters could not be read */
	PROBE_FAILED,
};

struct counter_file {
	int fd; /* -1 until its first use */
	int failure; /* the errno of the last try, or 0 */
	bool has_worked;
	struct backoff backoff;
};

struct probe {
	struct port_listing *listing;

	/* What probe_read() leaves. */
	enum probe_outcome outcome;
	uint64_t time_ns;
	struct port_reading reading;
	struct value *driver_values; /* one for each of the listing's driver files */
	struct error problem; /* unless the outcome is complete */
	char link[128]; /* layer, state and rate at the first reading */

	/* The rest is private. */
	bool has_lid;
	bool may_have_agent;
	unsigned lid;
	unsigned sysfs_lid;
	struct agent *agent;
	struct backoff agent_backoff;
	int lid_fd;
	struct counter_file standard_files[PORT_COUNTERS];
	struct counter_file *driver_files;
};

/* Takes the listing over. Touches no device. */
struct probe *probe_new(struct port_listing *listing);
void probe_free(struct probe *probe);

/* Can block for seconds: on most adapters each value is a command to the firmware. */
void probe_read(struct probe *probe);
