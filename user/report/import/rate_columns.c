#include "report/import/rate_columns.h"

#include "lib/base/alloc.h"

#define PERCENT 0.01
#define SECTOR 512
#define KIB 1024

const struct rate_scope_fields rate_scopes[RATE_SCOPES] = {
	[RATE_TIME] = { "time",
			{ "user_s", "nice_s", "system_s", "idle_s", "iowait_s", "irq_s",
			  "softirq_s", "steal_s", "guest_s", "guest_nice_s" } },
	[RATE_NETDEV] = { "netdev",
			  { "rx_bytes", "rx_packets", "tx_bytes", "tx_packets", "rx_errors",
			    "rx_drops", "tx_errors", "tx_drops" } },
	[RATE_MEMORY] = { "memory",
			  { "total_bytes", "free_bytes", "available_bytes", "swap_total_bytes",
			    "swap_used_bytes", "swap_free_bytes", "dirty_bytes" } },
	[RATE_DISK] = { "disk", { "read_bytes", "write_bytes", "reads", "writes", "busy_s" } },
};

/* clang-format off */
const struct rate_column rate_columns[] = {
	{ RATE_TIME, "user_s", PERCENT, .names = "%user cpu-load.user cpu.user%" },
	{ RATE_TIME, "user_s", PERCENT, "%usr cpu-load.usr", RATE_WITHOUT_GUESTS },
	{ RATE_TIME, "nice_s", PERCENT, .names = "%nice cpu-load.nice cpu.nice%" },
	/* %system includes interrupts, and its table has no columns for them. */
	{ RATE_TIME, "system_s", PERCENT,
	  .names = "%system %sys cpu-load.system cpu-load.sys cpu.sys%" },
	{ RATE_TIME, "idle_s", PERCENT, .names = "%idle cpu-load.idle cpu.idle%" },
	{ RATE_TIME, "iowait_s", PERCENT, .names = "%iowait cpu-load.iowait cpu.wait%" },
	{ RATE_TIME, "irq_s", PERCENT, .names = "%irq cpu-load.irq cpu.irq%" },
	{ RATE_TIME, "softirq_s", PERCENT, .names = "%soft cpu-load.soft cpu.soft%" },
	{ RATE_TIME, "steal_s", PERCENT, .names = "%steal cpu-load.steal cpu.steal%" },
	{ RATE_TIME, "guest_s", PERCENT, .names = "%guest cpu-load.guest cpu.guest%" },
	{ RATE_TIME, "guest_nice_s", PERCENT, .names = "%gnice cpu-load.gnice cpu.guestn%" },

	{ RATE_NETDEV, "rx_bytes", KIB, .names = "rxkb/s net-dev.rxkb net.rxkb net.rxkbtot" },
	{ RATE_NETDEV, "tx_bytes", KIB, .names = "txkb/s net-dev.txkb net.txkb net.txkbtot" },
	{ RATE_NETDEV, "rx_packets", 1, .names = "rxpck/s net-dev.rxpck net.rxpkt net.rxpkttot" },
	{ RATE_NETDEV, "tx_packets", 1, .names = "txpck/s net-dev.txpck net.txpkt net.txpkttot" },
	{ RATE_NETDEV, "rx_errors", 1, .names = "rxerr/s net-edev.rxerr net.rxerr" },
	{ RATE_NETDEV, "tx_errors", 1, .names = "txerr/s net-edev.txerr net.txerr" },
	{ RATE_NETDEV, "rx_drops", 1, .names = "rxdrop/s net-edev.rxdrop net.rxdrp" },
	{ RATE_NETDEV, "tx_drops", 1, .names = "txdrop/s net-edev.txdrop net.txdrp" },

	/* Each tool has its own idea of "used" and "cached". */
	{ RATE_MEMORY, "total_bytes", KIB, .names = "mem.tot" },
	{ RATE_MEMORY, "free_bytes", KIB, .names = "kbmemfree memory.memfree mem.free" },
	{ RATE_MEMORY, "available_bytes", KIB, .names = "kbavail memory.avail" },
	{ RATE_MEMORY, "swap_total_bytes", KIB, .names = "mem.swaptot" },
	{ RATE_MEMORY, "swap_used_bytes", KIB, .names = "kbswpused memory.swpused mem.swapused" },
	{ RATE_MEMORY, "swap_free_bytes", KIB, .names = "kbswpfree memory.swpfree mem.swapfree" },
	{ RATE_MEMORY, "dirty_bytes", KIB, .names = "kbdirty memory.dirty mem.dirty" },

	{ RATE_DISK, "read_bytes", KIB, .names = "rkb/s disk.rkb dsk.rkbytes dsk.readkbtot" },
	{ RATE_DISK, "write_bytes", KIB, .names = "wkb/s disk.wkb dsk.wkbytes dsk.writekbtot" },
	{ RATE_DISK, "read_bytes", SECTOR, .names = "rd_sec/s bread/s disk.rd_sec io-reads.bread" },
	{ RATE_DISK, "write_bytes", SECTOR,
	  .names = "wr_sec/s bwrtn/s disk.wr_sec io-writes.bwrtn" },
	{ RATE_DISK, "reads", 1, .names = "rtps io-reads.rtps dsk.reads dsk.readtot" },
	{ RATE_DISK, "writes", 1, .names = "wtps io-writes.wtps dsk.writes dsk.writetot" },
	{ RATE_DISK, "busy_s", PERCENT, .names = "%util disk.util-percent dsk.util" },
};
/* clang-format on */

const size_t rate_column_count = ARRAY_SIZE(rate_columns);
