/* One GPU, as the helper process reads it. Any of these calls may block for good. */
#pragma once

#include "lib/base/error.h"
#include "lib/model/value.h"

#define GPUS_MAX 64
#define GPU_NAME_BYTES 16
#define GPU_DESCRIPTION_BYTES 256
/* NVIDIA's MPS lets 60 processes share a GPU. */
#define GPU_PROCESSES_MAX 256

enum throttle_cause { THROTTLED_BY_POWER, THROTTLED_BY_HEAT, THROTTLED_OTHERWISE, THROTTLE_CAUSES };

/* What a driver tells only of the last second, or of this moment. All start as missing. */
struct gpu_activity {
	struct value busy_percent, power_uw;
	struct value throttle_causes; /* a bit for each */
};

struct gpu_process {
	uint32_t pid;
	struct value memory_bytes;
};

/* Times are in microseconds. */
enum gpu_value {
	VALUE_BUSY,
	VALUE_MEMORY,
	VALUE_MEMORY_TOTAL,
	VALUE_POWER_MW,
	VALUE_ENERGY_UJ,
	VALUE_TEMPERATURE_MC,
	VALUE_CLOCK_HZ,
	VALUE_THROTTLED, /* one for each cause */
	GPU_VALUES = VALUE_THROTTLED + THROTTLE_CAUSES,
};

struct gpu_report {
	size_t gpu;
	uint64_t request;
	uint64_t elapsed_ns; /* since its last report */
	struct value values[GPU_VALUES];
	char description[GPU_DESCRIPTION_BYTES]; /* model, id and address, once it is attached */
	struct error problem; /* why values that it should have are missing; else empty */
	size_t process_count;
	struct gpu_process processes[GPU_PROCESSES_MAX]; /* only so many are sent */
};

struct gpu_device {
	const struct gpu_driver *driver;
	char name[GPU_NAME_BYTES];
	unsigned index;
	void *handle;
	struct value energy_uj; /* since the driver was loaded */
	struct gpu_report report; /* the next one */
};

struct gpu_list {
	struct gpu_device devices[GPUS_MAX];
	size_t count;
};

struct gpu_driver {
	/* Adds its GPUs without touching them. Fails if there is none. */
	int (*find)(struct gpu_list *list, struct error *err);
	/* Tried before each reading, until it succeeds. */
	bool (*attach)(struct gpu_device *gpu);
	void (*read_activity)(struct gpu_device *gpu, struct gpu_activity *activity);
	/* Sets `energy_uj`, and the report's levels and processes. They start as missing. */
	void (*read_status)(struct gpu_device *gpu);
};

extern const struct gpu_driver nvidia_driver, amd_driver;
