/* The description as part of a SPEC config file, laid out as SPEC's sysinfo program does it. */
#include <inttypes.h>
#include <pwd.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/format.h"
#include "sampler/node/formats.h"

#define INDENT 3
#define TEXT_MAX_BYTES 8192
#define NOTE_NUMBERS 1000
#define NOTE_STEP 5
#define KIB 1024
#define MIB (1ULL << 20)
#define GIB (1ULL << 30)

static void __attribute__((format(printf, 3, 4)))
note(struct buffer *notes, size_t level, const char *format, ...)
{
	char text[TEXT_MAX_BYTES];

	FORMAT_INTO(text, format);
	buffer_add_repeated(notes, ' ', level * INDENT);
	buffer_add_printable(notes, text);
	buffer_add_char(notes, '\n');
}

static void heading(struct buffer *notes, const char *title)
{
	buffer_printf(notes, "\n%s\n", title);
}

static void note_if_known(struct buffer *notes, size_t level, const char *format, const char *text)
{
	if (text[0])
		note(notes, level, format, text);
}

/* As df -h: rounded up, with a decimal below 10. */
static void df_size(char out[static 32], uint64_t bytes)
{
	const char *unit = " KMGTPE";
	unsigned __int128 step = 1;
	uint64_t tenths;

	for (; bytes > step * (KIB - 1); unit++)
		step *= KIB;
	tenths = (uint64_t)(((unsigned __int128)bytes * 10 + step - 1) / step);
	if (step == 1)
		snprintf(out, 32, "%" PRIu64, bytes);
	else if (tenths < 100)
		snprintf(out, 32, "%.1f%c", (double)tenths / 10, *unit);
	else
		snprintf(out, 32, "%" PRIu64 "%c", (tenths + 9) / 10, *unit);
}

static void note_origin(struct buffer *notes, const struct item *node)
{
	time_t now = time(NULL);
	char date[64];

	strftime(date, sizeof(date), "%a %b %e %T %Y", localtime(&now));
	note(notes, 0, "Sysinfo program bpfsample info");
	note(notes, 0, "Rev: " VERSION);
	note(notes, 0, "running on %s %s", item_text(node, "host.name"), date);
	heading(notes, "This section describes the SUT (System Under Test) as Linux reports it.");
}

static void note_cpus(struct buffer *notes, const struct item *cpu)
{
	const struct item *packages = item_find(cpu, "packages");
	uint64_t cache_bytes = item_number(cpu, "cache_size_bytes");

	heading(notes, "From /proc/cpuinfo and /sys/devices/system/cpu");
	note_if_known(notes, 1, "model name : %s", item_text(cpu, "model"));
	note_if_known(notes, 2, "%s \"physical id\"s (chips)", item_text(cpu, "sockets"));
	note_if_known(notes, 2, "%s \"processors\"", item_text(cpu, "threads"));
	if (packages) {
		note(notes, 1, "cores, siblings (online, on the first chip)");
		note_if_known(notes, 2, "cpu cores : %s", item_text(packages->first, "cores"));
		note_if_known(notes, 2, "siblings  : %s", item_text(packages->first, "threads"));
	}
	item_for_each (package, packages)
		note(notes, 2, "physical %s: cores %s", item_text(package, "id"),
		     item_text(package, "core_ids"));
	if (cache_bytes)
		note(notes, 1, "cache size : %" PRIu64 " KB", cache_bytes / KIB);
}

static void note_memory(struct buffer *notes, const struct item *memory)
{
	uint64_t huge_bytes = item_number(memory, "default_huge_page_bytes");

	if (!item_find(memory, "total_bytes"))
		return;
	heading(notes, "From /proc/meminfo");
	note(notes, 1, "MemTotal:       %8" PRIu64 " kB", item_number(memory, "total_bytes") / KIB);
	item_for_each (pool, item_find(memory, "huge_pages"))
		if (item_number(pool, "size_bytes") == huge_bytes)
			note_if_known(notes, 1, "HugePages_Total:   %5s", item_text(pool, "count"));
	if (huge_bytes)
		note(notes, 1, "Hugepagesize:   %8" PRIu64 " kB", huge_bytes / KIB);
}

static void note_system(struct buffer *notes, const struct item *node)
{
	heading(notes, "From /etc/os-release");
	note(notes, 1, "%s", item_text(node, "os.name"));
	heading(notes, "uname -a:");
	note(notes, 1, "Linux %s %s %s %s GNU/Linux", item_text(node, "host.name"),
	     item_text(node, "kernel.release"), item_text(node, "kernel.version"),
	     item_text(node, "host.architecture"));
	if (item_find(node, "os.run_level")) {
		buffer_add_char(notes, '\n');
		note(notes, 0, "run-level %s", item_text(node, "os.run_level"));
	}
}

static void note_file_system(struct buffer *notes, const struct item *disk)
{
	const char *layout = "%-*s %-*s %5s %5s %5s %4s %s";
	const char *source = item_text(disk, "source"), *type = item_text(disk, "type");
	int source_width = strlen(source) > 14 ? (int)strlen(source) : 14;
	int type_width = strlen(type) > 4 ? (int)strlen(type) : 4;
	uint64_t used_bytes = item_number(disk, "used_bytes");
	uint64_t usable_bytes = used_bytes + item_number(disk, "available_bytes");
	char size[32], used[32], available[32], percent[32] = "-";

	if (!disk)
		return;
	df_size(size, item_number(disk, "size_bytes"));
	df_size(used, used_bytes);
	df_size(available, item_number(disk, "available_bytes"));
	if (usable_bytes)
		snprintf(percent, sizeof(percent), "%u%%",
			 (unsigned)(((unsigned __int128)used_bytes * 100 + usable_bytes - 1) /
				    usable_bytes));
	buffer_add_char(notes, '\n');
	note(notes, 0, "SPEC is set to: %s", item_text(disk, "directory"));
	note(notes, 1, layout, source_width, "Filesystem", type_width, "Type", "Size", "Used",
	     "Avail", "Use%", "Mounted on");
	note(notes, 1, layout, source_width, source, type_width, type, size, used, available,
	     percent, item_text(disk, "mount_point"));
}

static void add_if_known(struct buffer *line, const char *format, const char *text)
{
	if (text[0])
		buffer_printf(line, format, text);
}

static void add_size(struct buffer *line, uint64_t bytes)
{
	if (bytes % GIB == 0)
		buffer_printf(line, "%llu GB", bytes / GIB);
	else if (bytes % MIB == 0)
		buffer_printf(line, "%llu MB", bytes / MIB);
	else
		buffer_printf(line, "%" PRIu64 " KB", bytes / KIB);
}

static void note_module(struct buffer *notes, const struct item *module)
{
	AUTO_BUFFER struct buffer line = { 0 };

	add_if_known(&line, "%sx", item_text(module, "count"));
	add_if_known(&line, " %s", item_text(module, "maker"));
	add_if_known(&line, " %s", item_text(module, "part"));
	if (item_find(module, "size_bytes")) {
		buffer_add_char(&line, ' ');
		add_size(&line, item_number(module, "size_bytes"));
	}
	add_if_known(&line, " %s rank", item_text(module, "ranks"));
	add_if_known(&line, " %s MT/s", item_text(module, "rated_mt_per_s"));
	if (item_number(module, "configured_mt_per_s") != item_number(module, "rated_mt_per_s"))
		add_if_known(&line, ", configured at %s MT/s",
			     item_text(module, "configured_mt_per_s"));
	note(notes, 2, "%s", buffer_string(&line));
}

static void note_firmware(struct buffer *notes, const struct item *node)
{
	const struct item *bios = item_find(node, "bios");
	const struct item *modules = item_find(node, "memory.modules");

	if (bios || modules)
		heading(notes, "Additional information from DMI, the tables that dmidecode reads:");
	if (bios)
		note(notes, 1, "BIOS %s %s %s", item_text(bios, "vendor"),
		     item_text(bios, "version"), item_text(bios, "date"));
	if (modules)
		note(notes, 1, "Memory:");
	item_for_each (module, modules)
		note_module(notes, module);
	if (item_number(node, "memory.empty_slots"))
		note(notes, 2, "%sx empty slot", item_text(node, "memory.empty_slots"));
}

static void note_tuning(struct buffer *notes, const struct item *node)
{
	static const char *const settings[] = {
		"cpu.offline",		 "cpu.smt",
		"cpu.governor",		 "cpu.turbo",
		"cpu.microcode",	 "memory.transparent_huge_pages",
		"kernel.numa_balancing", "kernel.parameters",
	};
	static const struct {
		const char *path, *title;
	} sections[] = {
		{ "cpu.caches", "Caches" },
		{ "memory.numa_nodes", "NUMA nodes" },
		{ "cpu.vulnerabilities", "Vulnerabilities, as the kernel reports them" },
		{ "adapters", "RDMA adapters" },
	};

	heading(notes, "Settings");
	for (size_t i = 0; i < ARRAY_SIZE(settings); i++)
		if (item_find(node, settings[i]))
			note(notes, 1, "%s: %s", settings[i], item_text(node, settings[i]));
	for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
		if (item_find(node, sections[i].path)) {
			heading(notes, sections[i].title);
			format_members(item_find(node, sections[i].path), INDENT, notes);
		}
	}
}

/* SPEC's tools would expand $name and %{name}, and join the next line after a backslash. */
static void add_config_value(struct buffer *out, struct span text, bool is_note)
{
	for (size_t i = 0; i < text.length; i++) {
		char c = text.data[i];
		bool is_macro = c == '%' && i + 1 < text.length && text.data[i + 1] == '{';

		if (c == '#' && !is_note)
			buffer_add_char(out, '\\');
		buffer_add_char(out, (char)(c == '\\' || c == '$' || is_macro ? '?' : c));
	}
	buffer_add_char(out, '\n');
}

static void number_notes(struct span notes, struct buffer *out)
{
	size_t count = 0, step;
	struct span line;

	for (struct span rest = notes; span_take_line(&rest, &line);)
		count++;
	step = count * NOTE_STEP <= NOTE_NUMBERS ? NOTE_STEP : 1;
	for (size_t number = 0; span_take_line(&notes, &line); number += step) {
		buffer_printf(out, "notes_plat_sysinfo_%03zu = ", number);
		add_config_value(out, line, true);
	}
}

static void field(struct buffer *out, const char *name, const char *text)
{
	AUTO_BUFFER struct buffer value = { 0 };

	if (!text[0])
		return;
	buffer_add_printable(&value, text);
	buffer_printf(out, "%s = ", name);
	add_config_value(out, buffer_span(&value), false);
}

static void number_field(struct buffer *out, const char *name, uint64_t number)
{
	if (number)
		buffer_printf(out, "%s = %" PRIu64 "\n", name, number);
}

/* With CPUs offline or cores of two kinds, chips and cores have no common ratio. */
static void add_ratio_fields(struct buffer *out, const struct item *cpu)
{
	uint64_t cores = item_number(cpu, "cores"), threads = item_number(cpu, "threads");
	const struct item *packages = item_find(cpu, "packages");
	uint64_t per_chip = item_number(item_first(packages), "cores");

	item_for_each (package, packages)
		if (item_number(package, "cores") != per_chip)
			per_chip = 0;
	number_field(out, "hw_ncoresperchip", per_chip);
	if (cores && threads % cores == 0)
		number_field(out, "hw_nthreadspercore", threads / cores);
}

static void add_cache_field(struct buffer *out, const char *name, const struct item *cpu,
			    const char *level)
{
	AUTO_BUFFER struct buffer line = { 0 };

	item_for_each (cache, item_find(cpu, "caches")) {
		const char *kind = item_text(cache, "name");

		if (!span_starts(span_of(kind), level) || !item_find(cache, "size_bytes"))
			continue;
		buffer_printf(&line, "%s%s x ", line.length ? " + " : "",
			      item_text(cache, "count"));
		add_size(&line, item_number(cache, "size_bytes"));
		kind += strlen(level);
		buffer_add(&line, kind[0] == 'd' ? " D" : (kind[0] == 'i' ? " I" : " I+D"));
	}
	field(out, name, buffer_string(&line));
}

static void add_fields(const struct item *node, struct buffer *out)
{
	const struct item *cpu = item_find(node, "cpu"), *disk = item_find(node, "file_system");
	uint64_t memory_bytes = item_number(node, "memory.total_bytes");
	const struct passwd *user = getpwuid(getuid());

	field(out, "hw_cpu_name", item_text(cpu, "model"));
	number_field(out, "hw_cpu_mhz", item_number(cpu, "base_hz") / 1000000);
	if (item_number(disk, "size_bytes"))
		buffer_printf(out, "hw_disk = %.0f GB\n",
			      (double)item_number(disk, "size_bytes") / GIB);
	if (memory_bytes)
		buffer_printf(out, "hw_memory001 = %.3f GB\n", (double)memory_bytes / GIB);
	field(out, "hw_model", item_text(node, "host.product"));
	field(out, "hw_vendor", item_text(node, "host.vendor"));
	field(out, "hw_nchips", item_text(cpu, "sockets"));
	field(out, "hw_ncores", item_text(cpu, "cores"));
	add_ratio_fields(out, cpu);
	add_cache_field(out, "hw_pcache", cpu, "L1");
	add_cache_field(out, "hw_scache", cpu, "L2");
	add_cache_field(out, "hw_tcache", cpu, "L3");
	field(out, "prepared_by", user ? user->pw_name : "");
	field(out, "sw_file", item_text(disk, "type"));
	field(out, "sw_os000", item_text(node, "os.name"));
	field(out, "sw_os001", item_text(node, "kernel.release"));
	if (item_find(node, "os.run_level")) {
		AUTO_FREE char *state = xasprintf("Run level %s", item_text(node, "os.run_level"));

		field(out, "sw_state", state);
	}
}

void format_info_spec(const struct item *node, struct buffer *out)
{
	AUTO_BUFFER struct buffer notes = { 0 };

	note_origin(&notes, node);
	note_cpus(&notes, item_find(node, "cpu"));
	note_memory(&notes, item_find(node, "memory"));
	note_system(&notes, node);
	note_file_system(&notes, item_find(node, "file_system"));
	note_firmware(&notes, node);
	note_tuning(&notes, node);
	heading(&notes, "(End of data from sysinfo program)");
	number_notes(buffer_span(&notes), out);
	add_fields(node, out);
}
