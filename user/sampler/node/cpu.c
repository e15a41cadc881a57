/* The CPUs. Counts are of those that are online. */
#include <stdio.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/pmu/cpu_model.h"
#include "sampler/node/describe.h"
#include "sampler/node/kernel_files.h"
#include "sampler/node/reference_clock.h"

#define CPUINFO_MAX_BYTES (CPUS_MAX * 4096)
#define HZ_PER_KHZ 1000
#define HZ_PER_MHZ 1000000

static void add_names(struct item *cpu)
{
	char type[128];

	cpu_type_name(type, sizeof(type));
#ifdef __x86_64__
	unsigned brand[13] = { 0 }, *next = brand;

	for (unsigned leaf = 0x80000002; leaf <= 0x80000004; leaf++, next += 4)
		__get_cpuid(leaf, next, next + 1, next + 2, next + 3);
	item_add_text(cpu, "model", (const char *)brand);
#endif
	/* On Arm, /proc/cpuinfo has no model name. */
	item_add_text(cpu, "model", type);
	item_add_text(cpu, "type", type);
}

static bool read_siblings(int number, const char *list, struct cpuset *siblings)
{
	char path[128];

	snprintf(path, sizeof(path), CPU_FOLDER "/cpu%d/topology/%s", number, list);
	return cpuset_read(path, siblings);
}

/* Keeps the first CPU of each core or socket, reading one file for each. Empty on failure. */
static struct cpuset first_siblings(struct cpuset cpus, const char *list)
{
	cpuset_for_each (number, &cpus) {
		struct cpuset siblings;

		if (!read_siblings(number, list, &siblings))
			return (struct cpuset){ 0 };
		cpuset_for_each (sibling, &siblings)
			if (sibling != number)
				cpuset_remove(&cpus, sibling);
	}
	return cpus;
}

static void add_counts(struct item *cpu, const struct cpuset *online)
{
	struct cpuset sockets = first_siblings(*online, "package_cpus_list");
	struct cpuset cores = first_siblings(*online, "core_cpus_list"), offline;

	item_add_nonzero(cpu, "sockets", cpuset_count(&sockets));
	item_add_nonzero(cpu, "cores", cpuset_count(&cores));
	item_add_nonzero(cpu, "threads", cpuset_count(online));
	add_cpu_list(cpu, "online", online);
	/* The kernel's own list of offline CPUs includes empty hotplug slots. */
	cpuset_read(CPU_FOLDER "/present", &offline);
	cpuset_for_each (number, online)
		cpuset_remove(&offline, number);
	add_cpu_list(cpu, "offline", &offline);
	if (cpuset_count(&cores))
		item_add_text(cpu, "smt",
			      cpuset_count(&cores) < cpuset_count(online) ? "on" : "off");
}

/* Each CPU has its own setting; this lists the different ones. */
static void add_frequency_setting(struct item *cpu, const char *key, const struct cpuset *online,
				  const char *name)
{
	AUTO_BUFFER struct buffer all = { 0 };

	cpuset_for_each (number, online) {
		char setting[64];

		if (file_read_line(setting, sizeof(setting), CPU_FOLDER "/cpu%d/cpufreq/%s", number,
				   name) == 0 &&
		    !span_lists(buffer_span(&all), ' ', setting))
			buffer_printf(&all, " %s", setting);
	}
	item_add_span(cpu, key, buffer_span(&all));
}

static void add_turbo(struct item *cpu)
{
	uint64_t flag;

	if (file_read_u64(&flag, CPU_FOLDER "/intel_pstate/no_turbo") == 0)
		item_add_text(cpu, "turbo", flag ? "off" : "on");
	else if (file_read_u64(&flag, CPU_FOLDER "/cpufreq/boost") == 0)
		item_add_text(cpu, "turbo", flag ? "on" : "off");
}

void describe_cpu_summary(struct item *node)
{
	struct item *cpu = item_object(node, "cpu");
	struct cpuset online;

	cpuset_read(CPUS_ONLINE_PATH, &online);
	int first = cpuset_next(&online, 0);
	AUTO_FREE char *folder = xasprintf(CPU_FOLDER "/cpu%d", first);

	add_names(cpu);
	add_counts(cpu, &online);
	item_add_nonzero(cpu, "reference_clock_hz", reference_clock_hz(first));
	add_frequency_setting(cpu, "governor", &online, "scaling_governor");
	add_turbo(cpu);
	add_file_text(cpu, "microcode", folder, "microcode/version");
}

/* Cores differ on hybrid CPUs and where some are binned faster; this gives the highest. */
static void add_highest_hz(struct item *cpu, const char *key, const struct cpuset *online,
			   const char *name, uint64_t unit_hz)
{
	uint64_t highest = 0, value;

	cpuset_for_each (number, online)
		if (file_read_u64(&value, CPU_FOLDER "/cpu%d/%s", number, name) == 0 &&
		    value > highest)
			highest = value;
	item_add_nonzero(cpu, key, highest * unit_hz);
}

static void add_power_settings(struct item *cpu, const struct cpuset *online)
{
	add_highest_hz(cpu, "base_hz", online, "cpufreq/base_frequency", HZ_PER_KHZ);
	add_highest_hz(cpu, "base_hz", online, "acpi_cppc/nominal_freq", HZ_PER_MHZ);
	add_highest_hz(cpu, "max_hz", online, "cpufreq/cpuinfo_max_freq", HZ_PER_KHZ);
	add_highest_hz(cpu, "limit_hz", online, "cpufreq/scaling_max_freq", HZ_PER_KHZ);
	add_frequency_setting(cpu, "frequency_driver", online, "scaling_driver");
	add_frequency_setting(cpu, "energy_preference", online, "energy_performance_preference");
	add_file_text(cpu, "idle_driver", CPU_FOLDER, "cpuidle/current_driver");
}

static void add_cpuinfo(struct item *cpu)
{
	static const struct {
		const char *key, *x86, *arm;
	} fields[] = {
		{ "vendor", "vendor_id", "CPU implementer" },
		{ "family", "cpu family", "CPU architecture" },
		{ "model_number", "model", "CPU part" },
		{ "variant", NULL, "CPU variant" },
		{ "stepping", "stepping", "CPU revision" },
		{ "microcode", "microcode", NULL },
		{ "flags", "flags", "Features" },
	};
	AUTO_BUFFER struct buffer content = { 0 };

	file_read("/proc/cpuinfo", CPUINFO_MAX_BYTES, &content);
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
#ifdef __x86_64__
		const char *name = fields[i].x86;
#else
		const char *name = fields[i].arm;
#endif
		if (name)
			item_add_span(cpu, fields[i].key,
				      field_value(buffer_span(&content), name, ':'));
	}
	add_kib_field(cpu, "cache_size_bytes", buffer_span(&content), "cache size");
}

static void add_package(struct item *package, int first)
{
	AUTO_FREE char *folder = xasprintf(CPU_FOLDER "/cpu%d/topology", first);
	AUTO_BUFFER struct buffer ids = { 0 };
	struct cpuset threads, cores;
	char id[32];

	read_siblings(first, "package_cpus_list", &threads);
	cores = first_siblings(threads, "core_cpus_list");
	cpuset_for_each (number, &cores) {
		file_read_line(id, sizeof(id), CPU_FOLDER "/cpu%d/topology/core_id", number);
		buffer_printf(&ids, " %s", id);
	}
	add_file_number(package, "id", folder, "physical_package_id");
	item_add_nonzero(package, "cores", cpuset_count(&cores));
	item_add_nonzero(package, "threads", cpuset_count(&threads));
	add_cpu_list(package, "cpus", &threads);
	item_add_span(package, "core_ids", buffer_span(&ids));
}

/* A shared cache is counted at the first of its CPUs. */
static void tally_cache(struct item *caches, const char *folder, int number)
{
	AUTO_FREE char *sharers_path = xasprintf("%s/shared_cpu_list", folder);
	char type[32], size[32], name[32];
	struct cpuset sharers;
	struct span digits;
	struct item *cache;
	uint64_t level, kib;

	if (!cpuset_read(sharers_path, &sharers) || cpuset_next(&sharers, 0) != number ||
	    file_read_u64(&level, "%s/level", folder) < 0)
		return;
	file_read_line(type, sizeof(type), "%s/type", folder);
	file_read_line(size, sizeof(size), "%s/size", folder);
	snprintf(name, sizeof(name), "L%u%s", (unsigned)level,
		 type[0] == 'D' ? "d" : (type[0] == 'I' ? "i" : ""));
	cache = item_new();
	item_add_text(cache, "name", name);
	digits = span_of(size);
	if (span_take_u64(&digits, &kib) && span_is(digits, "K"))
		item_add_nonzero(cache, "size_bytes", kib * 1024);
	add_file_number(cache, "ways", folder, "ways_of_associativity");
	add_file_number(cache, "line_bytes", folder, "coherency_line_size");
	item_tally(caches, cache);
}

static void add_caches(struct item *caches, int number)
{
	AUTO_FREE char *folder = xasprintf(CPU_FOLDER "/cpu%d/cache", number);
	AUTO_GLOB glob_t paths = paths_matching(folder, "index*");

	for (size_t i = 0; i < paths.gl_pathc; i++)
		tally_cache(caches, paths.gl_pathv[i], number);
}

static void add_special_cpus(struct item *cpu)
{
	static const struct {
		const char *key, *path;
	} lists[] = {
		{ "isolated", CPU_FOLDER "/isolated" },
		{ "nohz_full", CPU_FOLDER "/nohz_full" },
		{ "performance_cpus", "/sys/devices/cpu_core/cpus" },
		{ "efficiency_cpus", "/sys/devices/cpu_atom/cpus" },
	};
	struct cpuset cpus;

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		if (cpuset_read(lists[i].path, &cpus))
			add_cpu_list(cpu, lists[i].key, &cpus);
}

static void add_vulnerabilities(struct item *vulnerabilities)
{
	AUTO_GLOB glob_t paths = paths_matching(CPU_FOLDER "/vulnerabilities", "*");

	for (size_t i = 0; i < paths.gl_pathc; i++) {
		const char *name = basename(paths.gl_pathv[i]);

		add_file_text(vulnerabilities, name, CPU_FOLDER "/vulnerabilities", name);
	}
}

void describe_cpu_details(struct item *node)
{
	struct item *cpu = item_object(node, "cpu");
	struct cpuset online, sockets;

	cpuset_read(CPUS_ONLINE_PATH, &online);
	add_power_settings(cpu, &online);
	add_special_cpus(cpu);
	add_cpuinfo(cpu);
	sockets = first_siblings(online, "package_cpus_list");
	cpuset_for_each (number, &sockets)
		add_package(item_add_entry(item_list(cpu, "packages")), number);
	cpuset_for_each (number, &online)
		add_caches(item_list(cpu, "caches"), number);
	add_vulnerabilities(item_object(cpu, "vulnerabilities"));
}
