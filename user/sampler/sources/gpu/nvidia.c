/* NVIDIA's GPUs, through NVML. */
#include <dlfcn.h>
#include <stdio.h>

#include "lib/base/alloc.h"
#include "sampler/sources/gpu/device.h"
#include "sampler/sources/gpu/nvml.h"

/* Some drivers of release 535 write longer entries than their header says. */
#define LONG_PROCESS_BYTES 32
#define UNWRITTEN 0xa5

static struct {
#define DECLARE(member, symbol, older_symbol, ...) int (*member)(__VA_ARGS__);
	NVML_DEVICE_FUNCTIONS(DECLARE)
} nvml;

/* True if the function exists and succeeds. */
#define ASK(gpu, function, ...) \
	(nvml.function && succeeded(gpu, nvml.function((gpu)->handle, __VA_ARGS__)))

static void explain(int result, struct error *err)
{
	static const struct {
		enum nvml_result result;
		const char *cause, *cure;
	} known[] = {
		{ NVML_FORBIDDEN, "no permission", "allow this process /dev/nvidia*" },
		{ NVML_NO_DRIVER, "the driver is not loaded", "see whether nvidia-smi works" },
		{ NVML_LOST, "the GPU has fallen off the bus", "look for Xid errors in dmesg" },
		{ NVML_NEEDS_RESET, "the GPU needs a reset",
		  "run 'bpfsample pause', reset it, and run 'bpfsample resume'" },
		{ NVML_OTHER_DRIVER, "the library and the loaded driver differ in version",
		  "load the new driver, or reboot" },
	};

	error_format(err, "see whether nvidia-smi works", "NVML gives error %d", result);
	for (size_t i = 0; i < ARRAY_SIZE(known); i++)
		if ((int)known[i].result == result)
			error_format(err, known[i].cure, "NVML says: %s", known[i].cause);
}

/* That a model, or MIG mode, lacks a value or keeps it from us is no fault. */
static bool succeeded(struct gpu_device *gpu, int result)
{
	if (result != NVML_OK && result != NVML_UNSUPPORTED && result != NVML_FORBIDDEN &&
	    result != NVML_NO_FUNCTION)
		explain(result, &gpu->report.problem);
	return result == NVML_OK;
}

static void *find_function(void *library, const char *name)
{
	AUTO_FREE char *symbol = name ? xasprintf("nvmlDeviceGet%s", name) : NULL;

	return symbol ? dlsym(library, symbol) : NULL;
}

static int find(struct gpu_list *list, struct error *err)
{
	void *library = dlopen(NVML_LIBRARY, RTLD_NOW);
	int (*init)(void), result;
	uint32_t count = 0;

	if (!library)
		return error_set(err, "install NVIDIA's driver if there is such a GPU", "%s",
				 dlerror());
#define FIND(member, symbol, older_symbol, ...) \
	nvml.member = find_function(library, symbol) ?: find_function(library, older_symbol);
	NVML_DEVICE_FUNCTIONS(FIND)
	init = dlsym(library, "nvmlInit_v2");
	result = init && nvml.count && nvml.handle ? init() : NVML_NO_FUNCTION;
	if (result == NVML_OK)
		result = nvml.count(&count);
	if (result != NVML_OK) {
		explain(result, err);
		return -1;
	}
	for (unsigned i = 0; i < count && list->count < GPUS_MAX; i++) {
		struct gpu_device *gpu = &list->devices[list->count++];

		*gpu = (struct gpu_device){ .driver = &nvidia_driver, .index = i };
		snprintf(gpu->name, sizeof(gpu->name), "gpu%u", i);
	}
	return count ? 0 : error_set(err, "see whether nvidia-smi works", "NVML counts none");
}

static bool attach(struct gpu_device *gpu)
{
	char model[NVML_TEXT_BYTES] = "", uuid[NVML_TEXT_BYTES] = "";
	struct nvml_pci pci = { 0 };
	int result = nvml.handle(gpu->index, &gpu->handle);

	if (result != NVML_OK) {
		explain(result, &gpu->report.problem);
		return false;
	}
	(void)ASK(gpu, name, model, sizeof(model));
	(void)ASK(gpu, uuid, uuid, sizeof(uuid));
	(void)ASK(gpu, pci, &pci);
	snprintf(gpu->report.description, sizeof(gpu->report.description), "%.95s, %.95s, at %.31s",
		 model, uuid, pci.address);
	return true;
}

/* The hardware's slowdown is set along with its two known causes. */
static uint64_t causes_of(uint64_t reasons)
{
	bool power = reasons & (NVML_POWER_CAP | NVML_POWER_BRAKE);
	bool heat = reasons & (NVML_SOFTWARE_THERMAL | NVML_HARDWARE_THERMAL);
	bool other = reasons & NVML_SYNC_BOOST ||
		     (reasons & NVML_HARDWARE_SLOWDOWN &&
		      !(reasons & (NVML_POWER_BRAKE | NVML_HARDWARE_THERMAL)));

	return power << THROTTLED_BY_POWER | heat << THROTTLED_BY_HEAT |
	       other << THROTTLED_OTHERWISE;
}

static void read_activity(struct gpu_device *gpu, struct gpu_activity *activity)
{
	struct nvml_utilization utilization;
	uint32_t power_mw;
	uint64_t reasons;

	if (ASK(gpu, utilization, &utilization))
		activity->busy_percent = value_ok(utilization.gpu_percent);
	if (ASK(gpu, power_mw, &power_mw))
		activity->power_uw = value_ok(power_mw * 1000ULL);
	if (ASK(gpu, reasons, &reasons))
		activity->throttle_causes = value_ok(causes_of(reasons));
}

static void read_processes(struct gpu_device *gpu, struct gpu_report *report)
{
	unsigned char entries[GPU_PROCESSES_MAX * LONG_PROCESS_BYTES] __attribute__((aligned(8)));
	size_t stride = sizeof(struct nvml_process);
	uint32_t count = GPU_PROCESSES_MAX;
	int result;

	memset(entries, UNWRITTEN, sizeof(entries));
	result = nvml.processes ? nvml.processes(gpu->handle, &count, entries) : NVML_NO_FUNCTION;
	if (result == NVML_TOO_SMALL)
		error_format(&gpu->report.problem, NULL,
			     "%u processes hold it, and we follow up to %d", count,
			     GPU_PROCESSES_MAX);
	if (result == NVML_TOO_SMALL || !succeeded(gpu, result) || count > GPU_PROCESSES_MAX)
		return;
	for (size_t i = count * stride; i < count * (size_t)LONG_PROCESS_BYTES; i++)
		if (entries[i] != UNWRITTEN)
			stride = LONG_PROCESS_BYTES;
	for (size_t i = 0; i < count; i++) {
		struct nvml_process process;

		memcpy(&process, entries + i * stride, sizeof(process));
		report->processes[report->process_count++] =
			(struct gpu_process){ process.pid,
					      process.memory_bytes == NVML_UNKNOWN_BYTES ?
						      value_none(STATE_MISSING) :
						      value_ok(process.memory_bytes) };
	}
}

static void read_status(struct gpu_device *gpu)
{
	struct value *values = gpu->report.values;
	struct nvml_memory_v2 memory = { .version = NVML_VERSION_OF(memory, 2) };
	struct nvml_temperature heat = { NVML_VERSION_OF(heat, 1), NVML_SENSOR_DIE, 0 };
	struct nvml_memory old_memory;
	uint32_t number;
	uint64_t energy_mj;

	if (ASK(gpu, energy_mj, &energy_mj))
		gpu->energy_uj = value_ok(energy_mj * 1000);
	/* As in nvidia-smi, only the older call counts what the driver reserves as used. */
	if (ASK(gpu, memory_v2, &memory)) {
		values[VALUE_MEMORY] = value_ok(memory.used);
		values[VALUE_MEMORY_TOTAL] = value_ok(memory.total);
	} else if (ASK(gpu, memory, &old_memory)) {
		values[VALUE_MEMORY] = value_ok(old_memory.used);
		values[VALUE_MEMORY_TOTAL] = value_ok(old_memory.total);
	}
	if (ASK(gpu, temperature_v, &heat) && heat.celsius >= 0)
		values[VALUE_TEMPERATURE_MC] = value_ok(heat.celsius * 1000ULL);
	else if (ASK(gpu, temperature, NVML_SENSOR_DIE, &number))
		values[VALUE_TEMPERATURE_MC] = value_ok(number * 1000ULL);
	if (ASK(gpu, clock_mhz, NVML_CLOCK_OF_SM, &number))
		values[VALUE_CLOCK_HZ] = value_ok(number * 1000000ULL);
	read_processes(gpu, &gpu->report);
}

const struct gpu_driver nvidia_driver = { find, attach, read_activity, read_status };
