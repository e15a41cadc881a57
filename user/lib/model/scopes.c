#include "lib/model/scopes.h"

#include <string.h>

#include "lib/model/gpu.h"
#include "lib/model/job.h"
#include "lib/model/profile.h"

const struct scope scopes[] = {
	/* Prometheus's rules forbid "counter" in a name. */
	{ .name = "counter",
	  .title = "Group",
	  .series = "group",
	  .is_group = true,
	  .has_steps = true,
	  .has_table_each = true },
	{ .name = "traffic",
	  .title = "IP traffic of",
	  .shared_table = "TRAFFIC",
	  .has_steps = true,
	  .has_table_each = true },
	{ .name = "peak", .title = "Highest steps" },
	{ .name = "netdev",
	  .title = "Interfaces",
	  .panel = { "rx_bytes", "tx_bytes", "rx_packets", "tx_packets", "rx_drops", "tx_drops" },
	  .alarms = "?x_errors" },
	/* Each driver lacks some counters. One that has any has this one. */
	{ .name = "port",
	  .title = "Ports",
	  .reaches_back = true,
	  .needed_field = "xmit_packets",
	  .panel = { "xmit_bytes", "rcv_bytes", "xmit_wait", "xmit_packets", "rcv_packets" },
	  .alarms =
		  "@(symbol_errors|link_downed|link_error_recoveries|rcv_*errors|xmit_discards|"
		  "xmit_constraint_errors|local_link_integrity_errors|excessive_buffer_overruns)" },
	{ .name = "time", .title = "CPU time" },
	{ .name = "tasks", .title = "Tasks" },
	{ .name = "memory", .title = "Memory", .alarms = "oom_kills" },
	{ .name = "numa", .title = "NUMA nodes" },
	{ .name = "tcp", .title = "TCP" },
	{ .name = "disk",
	  .title = "Disks",
	  .panel = { "busy_s", "read_bytes", "write_bytes", "reads", "writes" } },
	/* Lustre counts no retransmissions, and before 2.14 no times. */
	{ .name = "fs",
	  .title = "File systems",
	  .reaches_back = true,
	  .needed_field = "read_bytes",
	  .panel = { "read_bytes", "write_bytes", "metadata_ops", "reads", "writes",
		     "retransmissions" },
	  .alarms = "@(retransmissions|timeouts)" },
	/* Each kind of GPU lacks some values. */
	{ .name = GPU_SCOPE,
	  .title = "GPUs",
	  .needed_field = GPU_MEMORY,
	  .is_polled = true,
	  .panel = { "busy_s", "memory_bytes", "power_watts", "temperature_celsius", "clock_hz" },
	  .alarms = "@(thermal|other)_throttled_s" },
	{ .name = JOB_GPU_SCOPE,
	  .title = "GPUs of jobs",
	  .needed_field = JOB_GPU_HELD,
	  .is_polled = true,
	  .starts_with_job = true,
	  .panel = { "busy_s", "memory_bytes", "processes" } },
	{ .name = "pressure", .title = "Pressure" },
	/* Nothing is wrong with a job that has no end yet, no limit, or no controller for I/O. */
	{ .name = JOB_SCOPE,
	  .title = "Jobs",
	  .needed_field = JOB_CPU_TIME,
	  .is_job = true,
	  .is_workload = true,
	  .panel = { "cpu_s", "wait_s", "allocated_cpus", "memory_bytes", "read_bytes",
		     "write_bytes", "owner_uid", "io_wait_s", "throttled_s", "rss_bytes", "threads",
		     "memory_limit_bytes" } },
	{ .name = JOB_CPU_SCOPE,
	  .title = "CPUs of job",
	  .has_table_each = true,
	  .is_job_detail = true },
	{ .name = PROCESS_SCOPE,
	  .title = "Processes",
	  .ranked_by = JOB_CPU_TIME,
	  .needed_field = JOB_CPU_TIME,
	  .is_workload = true,
	  .panel = { "cpu_s", "wait_s", "rss_bytes", "read_bytes", "write_bytes", "job_number",
		     "owner_uid", "threads", "io_wait_s", "last_cpu", "major_faults" } },
	{ .name = VICTIM_SCOPE, .title = "Killed for lack of memory", .alarms = TASK_OOM_KILLS },
	{ .name = PROFILE_SCOPE,
	  .title = "Samples by process and binary",
	  .ranked_by = PROFILE_SAMPLES,
	  .starts_with_job = true },
	{ .name = JOB_LIMIT_SCOPE,
	  .title = "Jobs past the limit",
	  .alarms = "@(" JOB_LIMIT_REFUSED "|" JOB_LIMIT_UNPLACED ")" },
	{ .name = TASK_LIMIT_SCOPE, .title = "Threads past the limit", .alarms = TASK_LIMIT_LOST },
	{ .name = "sampler", .title = "The sampler itself", .alarms = "lost_records" },
	{ 0 },
};

const struct scope *scope_find(const char *name)
{
	const struct scope *scope = scopes;

	while (scope->name && strcmp(scope->name, name) != 0)
		scope++;
	return scope;
}
