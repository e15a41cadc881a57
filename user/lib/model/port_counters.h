/* The standard counters of an RDMA port, and their differences. Needs no InfiniBand library. */
#pragma once

#include "lib/model/schema.h"
#include "lib/model/value.h"

/* In the order of `perfquery -x`. */
enum port_counter_id {
	PORT_XMIT_DATA,
	PORT_RCV_DATA,
	PORT_XMIT_PACKETS,
	PORT_RCV_PACKETS,
	PORT_UNICAST_XMIT_PACKETS,
	PORT_UNICAST_RCV_PACKETS,
	PORT_MULTICAST_XMIT_PACKETS,
	PORT_MULTICAST_RCV_PACKETS,
	PORT_SYMBOL_ERRORS,
	PORT_LINK_ERROR_RECOVERIES,
	PORT_LINK_DOWNED,
	PORT_RCV_ERRORS,
	PORT_RCV_REMOTE_PHYSICAL_ERRORS,
	PORT_RCV_SWITCH_RELAY_ERRORS,
	PORT_XMIT_DISCARDS,
	PORT_XMIT_CONSTRAINT_ERRORS,
	PORT_RCV_CONSTRAINT_ERRORS,
	PORT_LOCAL_LINK_INTEGRITY_ERRORS,
	PORT_EXCESSIVE_BUFFER_OVERRUNS,
	PORT_VL15_DROPPED,
	PORT_XMIT_WAIT,
	PORT_QP1_DROPPED,
	PORT_COUNTERS,

	/* Where the groups start that a port has, or lacks, together. */
	PORT_FIRST_CAST = PORT_UNICAST_XMIT_PACKETS,
	PORT_FIRST_ERROR = PORT_SYMBOL_ERRORS,
};

struct port_counter {
	const char *metric;
	const char *label; /* in perfquery's output */
	const char *file; /* in sysfs, under counters/; or NULL */
	unsigned narrow_bits; /* the width of its narrow form; 64 if it has none */
	unsigned unit; /* what one count adds to the metric */
};

extern const struct port_counter port_counters[PORT_COUNTERS];

/* A port's cumulative counters at one moment. */
struct port_reading {
	unsigned lid;
	unsigned number;
	unsigned cap_mask_count; /* how many of the two masks are known; 0 if read from sysfs */
	uint32_t cap_masks[2];
	bool in_flits; /* data is counted in Omni-Path's flits, each of two words */
	bool wide_errors; /* the error counters are the 64-bit ones, which `perfquery -x` lists */
	struct value values[PORT_COUNTERS]; /* a saturated one keeps its count */
};

/* Makes all values missing. */
void port_reading_clear(struct port_reading *reading, unsigned lid, unsigned number);

/* A counter of `bits` bits stops at all ones. */
struct value port_counter_value(uint64_t count, unsigned bits);

/* How far a counter rose between two readings, or why that is not known. */
struct value port_counter_rise(struct value before, struct value after);

/* Fills PORT_COUNTERS values, in the units of their metrics. */
void port_reading_rises(const struct port_reading *before, const struct port_reading *after,
			struct value *rises);

/* A schema of the standard metrics, for the port `name` or, if that is NULL, for any. */
struct schema *port_schema_new(const char *name);
