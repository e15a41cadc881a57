/* The names by which the sampler and the reports know a GPU's blocks. See docs/fs-gpu.md. */
#pragma once

#define GPU_SCOPE "gpu"

#define GPU_BUSY "busy_s"
#define GPU_MEMORY "memory_bytes"

/* Its blocks are JOB/GPU. Their GPU_MEMORY is the job's own, and GPU_BUSY the whole GPU's. */
#define JOB_GPU_SCOPE "jobgpu"
#define JOB_GPU_HELD "held_s"
