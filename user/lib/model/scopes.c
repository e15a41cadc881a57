#include "lib/model/scopes.h"

#include <string.h>

#include "lib/model/job.h"

const struct scope scopes[] = {
	/* Prometheus's rules forbid "counter" in a name. */
	{ .name = "counter",
	  .title = "Group",
	  .series = "group",
	  .is_group = true,
	  .has_table_each = true },
	{ .name = "traffic",
	  .title = "IP traffic of",
	  .shared_table = "TRAFFIC",
	  .has_table_each = true,
	  .has_minor_cpu_rows = true },
	{ .name = "netdev", .title = "Interfaces" },
	/* Each driver lacks some counters. One that has any has this one. */
	{ .name = "port", .title = "Ports", .reaches_back = true, .needed_field = "xmit_packets" },
	{ .name = "time", .title = "CPU time" },
	{ .name = "tasks", .title = "Tasks" },
	{ .name = "memory", .title = "Memory" },
	{ .name = "numa", .title = "NUMA nodes" },
	{ .name = "tcp", .title = "TCP" },
	{ .name = "disk", .title = "Disks" },
	{ .name = "pressure", .title = "Pressure" },
	/* Nothing is wrong with a job that has no end yet, no limit, or no controller for I/O. */
	{ .name = JOB_SCOPE, .title = "Jobs", .needed_field = JOB_CPU_TIME, .is_list = true },
	{ .name = JOB_CPU_SCOPE,
	  .title = "CPUs of job",
	  .has_table_each = true,
	  .is_job_detail = true },
	{ .name = JOB_LIMIT_SCOPE, .title = "Jobs past the limit" },
	{ .name = "sampler", .title = "The sampler itself" },
	{ 0 },
};

const struct scope *scope_find(const char *name)
{
	const struct scope *scope = scopes;

	while (scope->name && strcmp(scope->name, name) != 0)
		scope++;
	return scope;
}
