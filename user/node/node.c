#include "node/node.h"

#include <stdio.h>
#include <sys/utsname.h>
#include <unistd.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "base/cpuset.h"
#include "base/file.h"
#include "node/reference_clock.h"

static uint64_t count_sockets(struct cpuset left)
{
	uint64_t count = 0;

	cpuset_for_each (cpu, &left) {
		struct cpuset package;
		char path[96];

		snprintf(path, sizeof(path),
			 "/sys/devices/system/cpu/cpu%d/topology/package_cpus_list", cpu);
		if (!cpuset_read(path, &package))
			return 0;
		cpuset_for_each (member, &package)
			cpuset_remove(&left, member);
		count++;
	}
	return count;
}

static void read_cpu_name(char *out, size_t size)
{
#ifdef __x86_64__
	unsigned words[13] = { 0 }, *next = words;

	for (unsigned leaf = 0x80000002; leaf <= 0x80000004; leaf++, next += 4)
		__get_cpuid(leaf, next, next + 1, next + 2, next + 3);
	span_copy(span_trim(span_of((const char *)words)), out, size);
#else
	out[0] = 0;
#endif
}

void node_describe(struct run *run)
{
	struct cpuset online, nodes;
	struct utsname system;

	uname(&system);
	span_copy(span_of(system.nodename), run->host, sizeof(run->host));
	file_read_line(run->boot_id, sizeof(run->boot_id), "/proc/sys/kernel/random/boot_id");
	read_cpu_name(run->cpu_name, sizeof(run->cpu_name));
	cpuset_read("/sys/devices/system/cpu/online", &online);
	cpuset_read("/sys/devices/system/node/online", &nodes);
	run->clock_hz = reference_clock_hz(cpuset_next(&online, 0));
	run->sockets = count_sockets(online);
	run->numa_domains = cpuset_count(&nodes);
	run->ticks_per_s = (uint64_t)sysconf(_SC_CLK_TCK);
}
