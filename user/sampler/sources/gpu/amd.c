/* AMD's GPUs, through the files of the drivers amdgpu and amdkfd. Any of them may be absent. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/base/directory.h"
#include "lib/base/file.h"
#include "sampler/sources/gpu/device.h"
#include "sampler/sources/source.h"

#define CARDS "/sys/class/drm"
#define COMPUTE "/sys/class/kfd/kfd"
#define AMD_VENDOR 0x1002

struct card {
	char *folder, *sensors;
	uint64_t compute_id; /* 0 if amdkfd does not know it */
};

static int find(struct gpu_list *list, struct error *err)
{
	AUTO_DIRECTORY struct directory cards = directory_list(NULL, "%s" CARDS, source_root());
	size_t count_before = list->count;

	for (int i = 0; i < cards.count && list->count < GPUS_MAX; i++) {
		struct gpu_device *gpu = &list->devices[list->count];
		struct span name = span_of(cards.entries[i]->d_name);
		uint64_t number, vendor;

		*gpu = (struct gpu_device){ .driver = &amd_driver };
		if (span_starts(name, "card") && span_to_u64(span_after(name, 4), &number) &&
		    span_copy(name, gpu->name, sizeof(gpu->name)) &&
		    file_read_u64(&vendor, "%s" CARDS "/%s/device/vendor", source_root(),
				  gpu->name) == 0 &&
		    vendor == AMD_VENDOR)
			list->count++;
	}
	return list->count > count_before ? 0 : error_set(err, NULL, "none of AMD in " CARDS);
}

/* Both drivers know a GPU by the number of its render node. */
static uint64_t find_compute_id(const char *folder)
{
	AUTO_DIRECTORY struct directory nodes =
		directory_list(NULL, "%s" COMPUTE "/topology/nodes", source_root());
	AUTO_BUFFER struct buffer text = { 0 };

	for (int i = 0; i < nodes.count; i++) {
		AUTO_FREE char *node = xasprintf("%s" COMPUTE "/topology/nodes/%s", source_root(),
						 nodes.entries[i]->d_name);
		uint64_t minor, id;
		size_t from = 0;

		if (file_readf(&text, 1 << 16, "%s/properties", node) == 0 &&
		    span_find_number(buffer_span(&text), &from, "drm_render_minor ", &minor) &&
		    file_exists("%s/drm/renderD%lu/dev", folder, minor) &&
		    file_read_u64(&id, "%s/gpu_id", node) == 0)
			return id;
	}
	return 0;
}

static bool attach(struct gpu_device *gpu)
{
	char *folder = xasprintf("%s" CARDS "/%s/device", source_root(), gpu->name), id[16];
	AUTO_DIRECTORY struct directory sensors = directory_list(NULL, "%s/hwmon", folder);
	AUTO_FREE char *real_path = realpath(folder, NULL);
	struct card *card = gpu->handle = xcalloc(1, sizeof(*card));

	card->folder = folder;
	card->sensors =
		xasprintf("%s/hwmon/%s", folder, sensors.count ? sensors.entries[0]->d_name : "");
	card->compute_id = find_compute_id(folder);
	file_read_line(id, sizeof(id), "%s/device", folder);
	snprintf(gpu->report.description, sizeof(gpu->report.description), "AMD %s, at %s", id,
		 real_path ? strrchr(real_path, '/') + 1 : "?");
	return true;
}

/* From the first of these files, with blanks between them, that can be read. */
static struct value read_value(const char *folder, const char *names)
{
	struct span rest = span_of(names);
	uint64_t number;

	while (rest.length) {
		struct span name = span_take_word(&rest);

		if (file_read_u64(&number, "%s/%.*s", folder, SPAN_ARG(name)) == 0)
			return value_ok(number);
	}
	return value_none(STATE_MISSING);
}

/* Reading its sensors would wake it. */
static bool is_suspended(const struct card *card)
{
	char status[16];

	file_read_line(status, sizeof(status), "%s/power/runtime_status", card->folder);
	return span_starts(span_of(status), "suspend");
}

static void read_activity(struct gpu_device *gpu, struct gpu_activity *activity)
{
	const struct card *card = gpu->handle;

	if (is_suspended(card)) {
		activity->busy_percent = value_ok(0);
		return;
	}
	activity->busy_percent = read_value(card->folder, "gpu_busy_percent");
	activity->power_uw = read_value(card->sensors, "power1_average power1_input");
}

/* A process that has opened the driver has a file for every GPU, also for those it never uses. */
static void read_processes(const struct card *card, struct gpu_report *report)
{
	AUTO_DIRECTORY struct directory pids =
		directory_list(NULL, "%s" COMPUTE "/proc", source_root());

	for (int i = 0; i < pids.count && report->process_count < GPU_PROCESSES_MAX; i++) {
		uint64_t pid, bytes;

		if (span_to_u64(span_of(pids.entries[i]->d_name), &pid) &&
		    file_read_u64(&bytes, "%s" COMPUTE "/proc/%lu/vram_%lu", source_root(), pid,
				  card->compute_id) == 0 &&
		    bytes)
			report->processes[report->process_count++] =
				(struct gpu_process){ (uint32_t)pid, value_ok(bytes) };
	}
}

static void read_status(struct gpu_device *gpu)
{
	struct value *values = gpu->report.values;
	const struct card *card = gpu->handle;
	uint64_t vendor;

	if (file_read_u64(&vendor, "%s/vendor", card->folder) < 0)
		error_format(&gpu->report.problem, "look for messages of amdgpu in dmesg",
			     "cannot read %s: %s", card->folder, strerror(errno));
	values[VALUE_MEMORY] = read_value(card->folder, "mem_info_vram_used");
	values[VALUE_MEMORY_TOTAL] = read_value(card->folder, "mem_info_vram_total");
	if (is_suspended(card))
		return;
	/* The edge's, the junction's, the memory's: not every model has the first. */
	values[VALUE_TEMPERATURE_MC] =
		read_value(card->sensors, "temp1_input temp2_input temp3_input");
	values[VALUE_CLOCK_HZ] = read_value(card->sensors, "freq1_input");
	if (card->compute_id)
		read_processes(card, &gpu->report);
}

const struct gpu_driver amd_driver = { find, attach, read_activity, read_status };
