#include "report/analysis/figure_table.h"

#include "lib/base/alloc.h"

/* Guest time is left out: user time includes it. */
#define BUSY_TIME "(user_s+nice_s+system_s+irq_s+softirq_s+steal_s)"
#define ALL_TIME BUSY_TIME "+idle_s+iowait_s"
/* sar's default table counts interrupts as system time. */
#define PLAIN_BUSY_TIME "(user_s+nice_s+system_s+steal_s)"
#define PLAIN_ALL_TIME PLAIN_BUSY_TIME "+idle_s+iowait_s"
#define PORT_CHART "Port traffic, RDMA included"

/* clang-format off */
const struct figure figure_table[] = {
	{ "CPI", NULL, "counter", .metric = "CPI", .noise = 0.01, .is_headline = true,
	  .is_cost = true, .needs_activity = true, .has_core_map = true },
	{ "Clock", "MHz", "counter", .metric = "Clock [MHz]", .noise = 10 },
	{ "CPU busy", "%", "time", "100*" BUSY_TIME, .per = ALL_TIME, .noise = 2,
	  .plain_formula = "100*" PLAIN_BUSY_TIME, .plain_per = PLAIN_ALL_TIME,
	  .is_headline = true, .is_activity = true, .has_core_map = true,
	  .chart = "CPU", .line = "busy" },
	{ "I/O wait", "%", "time", "100*iowait_s", .per = ALL_TIME, .noise = 2,
	  .plain_formula = "100*iowait_s", .plain_per = PLAIN_ALL_TIME,
	  .is_headline = true, .chart = "CPU", .line = "I/O wait" },
	{ "Port out", "MB/s", "port", "xmit_bytes/time/1e6", .noise = 1, .is_headline = true,
	  .chart = PORT_CHART, .line = "out" },
	{ "Port in", "MB/s", "port", "rcv_bytes/time/1e6", .noise = 1, .is_headline = true,
	  .chart = PORT_CHART, .line = "in" },
	/* Without tracepoints there is /proc/net/dev, whose interfaces may overlap: no sum. */
	{ "IP out", "MB/s", "traffic", "tx_bytes/time/1e6", .noise = 1, .is_headline = true,
	  .chart = "IP traffic", .line = "out", .fallback_scope = "netdev" },
	{ "IP in", "MB/s", "traffic", "rx_bytes/time/1e6", .noise = 1, .is_headline = true,
	  .chart = "IP traffic", .line = "in", .fallback_scope = "netdev" },
	{ "IP out peak", "MB/s", "peak", "tx_bytes_peak_per_s/1e6", .noise = 1,
	  .chart = "IP traffic", .line = "out, peak", .peak_of = "IP out" },
	{ "IP in peak", "MB/s", "peak", "rx_bytes_peak_per_s/1e6", .noise = 1,
	  .chart = "IP traffic", .line = "in, peak", .peak_of = "IP in" },
	{ "Disk read", "MB/s", "disk", "read_bytes/time/1e6", .noise = 1, .is_headline = true,
	  .chart = "Disks", .line = "read" },
	{ "Disk write", "MB/s", "disk", "write_bytes/time/1e6", .noise = 1, .is_headline = true,
	  .chart = "Disks", .line = "write" },
	{ "Disk await", "ms", "disk", "1000*(read_s+write_s)", .per = "reads+writes", .noise = 2,
	  .is_cost = true },
	{ "FS read", "MB/s", "fs", "read_bytes/time/1e6", .noise = 1, .is_headline = true,
	  .chart = "NFS and Lustre", .line = "read" },
	{ "FS write", "MB/s", "fs", "write_bytes/time/1e6", .noise = 1, .is_headline = true,
	  .chart = "NFS and Lustre", .line = "write" },
	{ "FS metadata", "1/s", "fs", "metadata_ops/time", .noise = 50 },
	{ "FS await", "ms", "fs", "1000*(read_s+write_s)", .per = "reads+writes", .noise = 2,
	  .is_cost = true, .chart = "NFS and Lustre, time a call", .line = "data" },
	{ "FS metadata await", "ms", "fs", "1000*metadata_s", .per = "metadata_ops", .noise = 2,
	  .is_cost = true, .chart = "NFS and Lustre, time a call", .line = "metadata" },
	{ "GPU busy", "%", "gpu", "100*busy_s/time", .noise = 5, .is_headline = true,
	  .chart = "GPUs", .line = "busy" },
	{ "GPU throttled", "%", "gpu",
	  "100*min(1,(power_throttled_s+thermal_throttled_s+other_throttled_s)/time)",
	  .noise = 5, .is_cost = true, .chart = "GPUs", .line = "throttled" },
	{ "GPU memory", "GiB", "gpu", "memory_bytes/2^30", .noise = 1 },
	{ "GPU power", "W", "gpu", "power_watts", .noise = 20 },
	{ "GPU temperature", "C", "gpu", "temperature_celsius", .noise = 5, .is_cost = true },
	{ "GPU clock", "MHz", "gpu", "clock_hz/1e6", .noise = 50 },
	{ "Available", "GiB", "memory", "available_bytes/2^30", .noise = 1, .is_headline = true,
	  .chart = "Memory", .line = "available", .long_name = "Memory available" },
	{ "Active", "tasks", "tasks", "runnable+blocked", .noise = 1, .is_headline = true,
	  .chart = "Active tasks", .line = "all", .long_name = "Active tasks" },
	{ "Run queue", "tasks", "tasks", "runnable", .noise = 1,
	  .chart = "Active tasks", .line = "run queue" },
	{ "Blocked", "tasks", "tasks", "blocked", .noise = 1, .is_cost = true,
	  .chart = "Active tasks", .line = "blocked" },
	{ "Remote allocations", "%", "numa", "100*remote_allocations",
	  .per = "local_allocations+remote_allocations", .noise = 2, .is_cost = true },
	{ "TCP retransmissions", "1/s", "tcp", "retransmissions/time", .noise = 1,
	  .is_cost = true },
};
/* clang-format on */

const size_t figure_count = ARRAY_SIZE(figure_table);

_Static_assert(ARRAY_SIZE(figure_table) <= FIGURES_MAX, "raise FIGURES_MAX, to 64 at most");
