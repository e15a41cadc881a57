#include "sampler/sources/ports/drivers.h"

#include <fnmatch.h>
#include <limits.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/file.h"

#define WRAP (1ULL << 32)

#define ONE(counter) (1U << PORT_##counter)
#define FROM(counter) (ONE(COUNTERS) - ONE(counter))

/* efa, erdma, hns, irdma and mana need no row: they have only hw_counters/, all of 64 bits. */
static const struct driver drivers[] = {
	{
		.names = "mlx5*",
		/* The first of the driver's list. Any other file asks the firmware for itself. */
		.read_first = "?(vport_)rx_write_requests",
		/* All but the congestion and checksum counters belong to a queue counter set. */
		.wrapping = "!(rp_*|np_*|rx_icrc_*)",
	},
	{
		.names = "mlx4*",
		.includes_virtual_functions = true,
		.unusable_if_emulated = FROM(FIRST_CAST),
		.wrapping = "*",
	},
	{
		.names = "@(hfi1|opa)*",
		.is_omni_path = true,
		.unusable = ONE(UNICAST_XMIT_PACKETS) | ONE(UNICAST_RCV_PACKETS) |
			    ONE(SYMBOL_ERRORS) | ONE(RCV_SWITCH_RELAY_ERRORS) | ONE(VL15_DROPPED) |
			    ONE(XMIT_WAIT),
		.wrapping = "*,32",
	},
	{
		.names = "?(ib_)qib*",
		.unusable = ONE(RCV_SWITCH_RELAY_ERRORS) | ONE(XMIT_CONSTRAINT_ERRORS) |
			    ONE(RCV_CONSTRAINT_ERRORS) | ONE(XMIT_WAIT),
	},
	{
		/* Four error files are cut to 8 or 16 bits; hw_counters/ has them whole. */
		.names = "bnxt*",
		.unusable = FROM(MULTICAST_XMIT_PACKETS),
	},
	{
		/* Its data files are cut to 32 bits, which can wrap several times an interval. */
		.names = "@(ocrdma|be2net)*",
		.unusable = ONE(XMIT_DATA) | ONE(RCV_DATA) | FROM(FIRST_CAST),
	},
	{
		.names = "rxe*",
		.unusable = FROM(FIRST_CAST),
	},
	{ .names = "*" },
};

/* Drivers' own counters that stand in where a standard one is absent or unusable. */
static const char *const stand_ins[PORT_COUNTERS] = {
	[PORT_XMIT_DATA] = "@(tx_bytes?(_cnt)|sent_bytes|ip[46]OutOctets)",
	[PORT_RCV_DATA] = "@(rx_bytes?(_cnt)|rcvd_bytes|ip[46]InOctets)",
	[PORT_XMIT_PACKETS] = "@(tx_pkt?(s)|tx_packets?(_cnt)|sent_pkts|ip[46]OutPkts)",
	[PORT_RCV_PACKETS] = "@(rx_pkt?(s)|rx_packets?(_cnt)|rcvd_pkts|ip[46]InPkts)",
	[PORT_LINK_DOWNED] = "link_downed",
	[PORT_RCV_ERRORS] = "rx_roce_errors",
	[PORT_XMIT_DISCARDS] = "tx_roce_discards",
	[PORT_XMIT_WAIT] = "TxWait",
};

static bool matches(const char *pattern, const char *name)
{
	return pattern && fnmatch(pattern, name, FNM_EXTMATCH) == 0;
}

const struct driver *driver_of(const char *directory)
{
	AUTO_FREE char *link = xasprintf("%s/device/driver", directory);
	const struct driver *driver = drivers;
	const char *name = basename(directory);
	char target[PATH_MAX] = "";

	/* udev and admins rename adapters, and Soft-RoCE has no driver link of its own. */
	if (file_exists("%s/ports/1/hw_counters/rcvd_pkts", directory))
		name = "rxe";
	else if (readlink(link, target, sizeof(target) - 1) > 0)
		name = basename(target);
	while (!matches(driver->names, name))
		driver++;
	return driver;
}

bool driver_file_is_wanted(const char *name)
{
	/* A setting, a raw register of bnxt_re, and a file for each of hfi1's 160 contexts. */
	return !matches("@(.*|lifespan|db_fifo_register|RcvHdrOvr*)", name);
}

struct driver_file driver_file_describe(const struct driver *driver, const char *name)
{
	struct driver_file file = {
		.name = name,
		.is_read_first = matches(driver->read_first, name),
		/* bnxt_re's numbers of open objects, and mana's sending rate. */
		.is_level = matches("@(active_*|watermark_*|current_rate)", name),
		.wraps = matches(driver->wrapping, name),
		.follows_packets = matches("*rx_*_requests", name),
	};

	while (file.stands_for < PORT_COUNTERS && !matches(stand_ins[file.stands_for], name))
		file.stands_for++;
	return file;
}

struct value driver_file_rise(const struct driver_file *file, struct value before,
			      struct value after, struct value packets)
{
	struct value rise = port_counter_rise(before, after);

	if (!file->wraps)
		return rise;
	/* A fall that would mean a rise by half the range or more is taken for a clearing. */
	if (rise.state == STATE_RESET && after.count + WRAP - before.count < WRAP / 2)
		rise = value_ok(after.count + WRAP - before.count);
	/* Enough packets came for a further wrap, so the rise is only a lower bound. */
	if (rise.state == STATE_OK && file->follows_packets && state_has_number(packets.state) &&
	    packets.count >= rise.count + WRAP)
		rise.state = STATE_PARTIAL;
	return rise;
}
