/* The machine, its firmware, the operating system and the kernel's settings. */
#include <fnmatch.h>
#include <sys/utsname.h>
#include <utmpx.h>

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "sampler/node/describe.h"
#include "sampler/node/kernel_files.h"

#define DMI_FOLDER "/sys/devices/virtual/dmi/id"
#define TEXT_MAX_BYTES (1 << 16)

/* Only these are shown: the rest of a command line may hold addresses, disk ids and passwords. */
static const char *const tuning_parameters[] = {
	"mitigations",
	"nopti",
	"pti",
	"kpti",
	"nospec*",
	"spectre_*",
	"spec_*",
	"l1tf",
	"mds",
	"tsx",
	"tsx_async_abort",
	"retbleed",
	"gather_data_sampling",
	"nosmt",
	"maxcpus",
	"nr_cpus",
	"isolcpus",
	"nohz",
	"nohz_full",
	"rcu_nocbs",
	"irqaffinity",
	"skew_tick",
	"preempt",
	"idle",
	"*.max_cstate",
	"cpuidle.*",
	"cpufreq.*",
	"intel_pstate",
	"amd_pstate",
	"iommu",
	"iommu.*",
	"intel_iommu",
	"amd_iommu",
	"pcie_aspm",
	"hugepages",
	"hugepagesz",
	"default_hugepagesz",
	"transparent_hugepage",
	"mem",
	"numa",
	"numa_balancing",
	"init_on_alloc",
	"init_on_free",
	"nmi_watchdog",
	"nowatchdog",
	"clocksource",
	"tsc",
	"audit",
	"selinux",
	"psi",
	"lockdown",
};

static bool is_tuning(struct span parameter)
{
	AUTO_FREE char *name = span_dup(span_take_until(&parameter, '='));

	for (size_t i = 0; i < ARRAY_SIZE(tuning_parameters); i++)
		if (fnmatch(tuning_parameters[i], name, 0) == 0)
			return true;
	return false;
}

static void add_parameters(struct item *kernel)
{
	AUTO_BUFFER struct buffer line = { 0 };
	AUTO_BUFFER struct buffer shown = { 0 };
	struct span rest, word;

	file_read("/proc/cmdline", TEXT_MAX_BYTES, &line);
	rest = buffer_span(&line);
	while ((word = span_take_word(&rest)).length && !span_is(word, "--"))
		if (is_tuning(word))
			buffer_printf(&shown, " %.*s", SPAN_ARG(word));
	item_add_span(kernel, "parameters", buffer_span(&shown));
}

/* The file has shell syntax. */
static void add_release_field(struct item *os, const char *key, struct span file, const char *name)
{
	struct span value = field_value(file, name, '=');
	AUTO_BUFFER struct buffer plain = { 0 };
	char quote = 0;

	for (size_t i = 0; i < value.length; i++) {
		char c = value.data[i];

		if (c == '\\' && quote != '\'' && i + 1 < value.length)
			buffer_add_char(&plain, value.data[++i]);
		else if (c == quote)
			quote = 0;
		else if (!quote && (c == '"' || c == '\''))
			quote = c;
		else
			buffer_add_char(&plain, c);
	}
	item_add_span(os, key, buffer_span(&plain));
}

static void add_release(struct item *os)
{
	AUTO_BUFFER struct buffer file = { 0 };

	if (file_read("/etc/os-release", TEXT_MAX_BYTES, &file) < 0)
		file_read("/usr/lib/os-release", TEXT_MAX_BYTES, &file);
	add_release_field(os, "name", buffer_span(&file), "PRETTY_NAME");
	add_release_field(os, "name", buffer_span(&file), "NAME");
	/* The default that os-release(5) lays down. */
	item_add_text(os, "name", "Linux");
	add_release_field(os, "id", buffer_span(&file), "ID");
	add_release_field(os, "version", buffer_span(&file), "VERSION_ID");
}

void describe_system_summary(struct item *node)
{
	struct item *host = item_object(node, "host"), *bios = item_object(node, "bios");
	struct item *kernel;
	struct utsname names;

	uname(&names);
	item_add_text(host, "name", names.nodename);
	item_add_text(host, "architecture", names.machine);
	add_file_text(host, "vendor", DMI_FOLDER, "sys_vendor");
	add_file_text(host, "product", DMI_FOLDER, "product_name");
	add_file_text(bios, "vendor", DMI_FOLDER, "bios_vendor");
	add_file_text(bios, "version", DMI_FOLDER, "bios_version");
	add_file_text(bios, "date", DMI_FOLDER, "bios_date");
	add_release(item_object(node, "os"));
	kernel = item_object(node, "kernel");
	item_add_text(kernel, "release", names.release);
	item_add_text(kernel, "version", names.version);
	add_parameters(kernel);
}

static void add_run_level(struct item *os)
{
	const struct utmpx *entry = getutxid(&(struct utmpx){ .ut_type = RUN_LVL });

	if (entry && entry->ut_pid % 256)
		item_add_text(os, "run_level", (char[]){ (char)(entry->ut_pid % 256), '\0' });
	endutxent();
}

void describe_system_details(struct item *node)
{
	struct item *kernel = item_object(node, "kernel");

	add_file_text(item_object(node, "host"), "board", DMI_FOLDER, "board_name");
	add_run_level(item_object(node, "os"));
	add_file_text(kernel, "clock_source", "/sys/devices/system/clocksource/clocksource0",
		      "current_clocksource");
	add_file_number(kernel, "nmi_watchdog", "/proc/sys/kernel", "nmi_watchdog");
	add_file_number(kernel, "numa_balancing", "/proc/sys/kernel", "numa_balancing");
	add_file_number(kernel, "zone_reclaim_mode", "/proc/sys/vm", "zone_reclaim_mode");
}
