/*
 * The process that reads the GPUs. A driver can hang a caller so that no signal ends it, and an
 * open GPU cannot be reset, so the sampler never touches one. The helper is this same program,
 * with a socket as its stdin. It sends the list of GPUs once. To each request, a rising number,
 * every GPU's own thread sends a report.
 */
#pragma once

#include <stddef.h>

#include "sampler/sources/gpu/device.h"

#define GPU_HELPER_COMMAND "gpu-helper"

struct gpu_names {
	size_t count;
	char names[GPUS_MAX][GPU_NAME_BYTES];
	struct error problem; /* why there is none */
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
	char description[GPU_DESCRIPTION_BYTES];
	struct error problem; /* with an empty cause if there is none */
	size_t process_count;
	struct gpu_process processes[GPU_PROCESSES_MAX]; /* only so many are sent */
};

/* Its one argument is source_root(). */
int gpu_helper_command(int argc, char **argv);
