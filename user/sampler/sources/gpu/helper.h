/*
 * The process that reads the GPUs. A driver can hang a caller so that no signal ends it, and an
 * open GPU cannot be reset, so the sampler never touches one. The helper is this same program,
 * with a socket as its stdin. It sends the list of GPUs once. To each request, a rising number,
 * every GPU's own thread sends a report.
 */
#pragma once

#include "sampler/sources/gpu/device.h"

#define GPU_HELPER_COMMAND "gpu-helper"

struct gpu_names {
	size_t count;
	char names[GPUS_MAX][GPU_NAME_BYTES];
	struct error problem; /* why there is none */
};

/* Its one argument is source_root(). */
int gpu_helper_command(int argc, char **argv);
