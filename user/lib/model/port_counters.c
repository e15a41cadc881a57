#include "lib/model/port_counters.h"

/* Data is counted in words of 4 bytes, at any link width. */
const struct port_counter port_counters[PORT_COUNTERS] = {
	[PORT_XMIT_DATA] = { "xmit_bytes", "PortXmitData", "port_xmit_data", 32, 4 },
	[PORT_RCV_DATA] = { "rcv_bytes", "PortRcvData", "port_rcv_data", 32, 4 },
	[PORT_XMIT_PACKETS] = { "xmit_packets", "PortXmitPkts", "port_xmit_packets", 32, 1 },
	[PORT_RCV_PACKETS] = { "rcv_packets", "PortRcvPkts", "port_rcv_packets", 32, 1 },
	[PORT_UNICAST_XMIT_PACKETS] = { "unicast_xmit_packets", "PortUnicastXmitPkts",
					"unicast_xmit_packets", 64, 1 },
	[PORT_UNICAST_RCV_PACKETS] = { "unicast_rcv_packets", "PortUnicastRcvPkts",
				       "unicast_rcv_packets", 64, 1 },
	[PORT_MULTICAST_XMIT_PACKETS] = { "multicast_xmit_packets", "PortMulticastXmitPkts",
					  "multicast_xmit_packets", 64, 1 },
	[PORT_MULTICAST_RCV_PACKETS] = { "multicast_rcv_packets", "PortMulticastRcvPkts",
					 "multicast_rcv_packets", 64, 1 },
	[PORT_SYMBOL_ERRORS] = { "symbol_errors", "SymbolErrorCounter", "symbol_error", 16, 1 },
	[PORT_LINK_ERROR_RECOVERIES] = { "link_error_recoveries", "LinkErrorRecoveryCounter",
					 "link_error_recovery", 8, 1 },
	[PORT_LINK_DOWNED] = { "link_downed", "LinkDownedCounter", "link_downed", 8, 1 },
	[PORT_RCV_ERRORS] = { "rcv_errors", "PortRcvErrors", "port_rcv_errors", 16, 1 },
	[PORT_RCV_REMOTE_PHYSICAL_ERRORS] = { "rcv_remote_physical_errors",
					      "PortRcvRemotePhysicalErrors",
					      "port_rcv_remote_physical_errors", 16, 1 },
	[PORT_RCV_SWITCH_RELAY_ERRORS] = { "rcv_switch_relay_errors", "PortRcvSwitchRelayErrors",
					   "port_rcv_switch_relay_errors", 16, 1 },
	[PORT_XMIT_DISCARDS] = { "xmit_discards", "PortXmitDiscards", "port_xmit_discards", 16, 1 },
	[PORT_XMIT_CONSTRAINT_ERRORS] = { "xmit_constraint_errors", "PortXmitConstraintErrors",
					  "port_xmit_constraint_errors", 8, 1 },
	[PORT_RCV_CONSTRAINT_ERRORS] = { "rcv_constraint_errors", "PortRcvConstraintErrors",
					 "port_rcv_constraint_errors", 8, 1 },
	[PORT_LOCAL_LINK_INTEGRITY_ERRORS] = { "local_link_integrity_errors",
					       "LocalLinkIntegrityErrors",
					       "local_link_integrity_errors", 4, 1 },
	[PORT_EXCESSIVE_BUFFER_OVERRUNS] = { "excessive_buffer_overruns",
					     "ExcessiveBufferOverrunErrors",
					     "excessive_buffer_overrun_errors", 4, 1 },
	[PORT_VL15_DROPPED] = { "vl15_dropped", "VL15Dropped", "VL15_dropped", 16, 1 },
	[PORT_XMIT_WAIT] = { "xmit_wait", "PortXmitWait", "port_xmit_wait", 32, 1 },
	[PORT_QP1_DROPPED] = { "qp1_dropped", "QP1Dropped", NULL, 16, 1 },
};

void port_reading_clear(struct port_reading *reading, unsigned lid, unsigned number)
{
	*reading = (struct port_reading){ .lid = lid, .number = number };
	for (size_t i = 0; i < PORT_COUNTERS; i++)
		reading->values[i] = value_none(STATE_MISSING);
}

struct value port_counter_value(uint64_t count, unsigned bits)
{
	return (struct value){ count,
			       count == UINT64_MAX >> (64 - bits) ? STATE_SATURATED : STATE_OK };
}

struct value port_counter_rise(struct value before, struct value after)
{
	if (after.state != STATE_OK)
		return value_none(after.state);
	if (before.state == STATE_MISSING)
		return before;
	return value_rise(before.count, after.count);
}

void port_reading_rises(const struct port_reading *before, const struct port_reading *after,
			struct value *rises)
{
	/* mlx5's files count its PCI function's traffic, and its agent may count the port's. */
	bool other_traffic = !before->cap_mask_count != !after->cap_mask_count;
	/* The narrow and the wide error counters are cleared, and stop, separately. */
	bool other_errors = before->wide_errors != after->wide_errors;

	for (size_t i = 0; i < PORT_COUNTERS; i++) {
		unsigned unit =
			port_counters[i].unit * (after->in_flits && i <= PORT_RCV_DATA ? 2 : 1);

		rises[i] = port_counter_rise(before->values[i], after->values[i]);
		if (i < PORT_FIRST_ERROR ? other_traffic : other_errors)
			rises[i] = value_none(STATE_MISSING);
		if (__builtin_mul_overflow(rises[i].count, unit, &rises[i].count))
			rises[i] = value_none(STATE_SATURATED);
	}
}

struct schema *port_schema_new(const char *name)
{
	struct schema *schema = schema_new("port", name, NULL, 0);

	for (size_t i = 0; i < PORT_COUNTERS; i++)
		schema_add_field(schema, &(struct field){ .name = port_counters[i].metric });
	return schema;
}
