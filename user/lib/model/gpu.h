/* The names by which the sampler and the reports know a GPU's blocks. See docs/fs-gpu.md. */
#pragma once

#define GPU_SCOPE "gpu"

#define GPU_BUSY "busy_s"
#define GPU_MEMORY "memory_bytes"
#define GPU_MEMORY_TOTAL "memory_total_bytes"
#define GPU_POWER "power_watts"
#define GPU_ENERGY "energy_joules"
#define GPU_TEMPERATURE "temperature_celsius"
#define GPU_CLOCK "clock_hz"
#define GPU_POWER_THROTTLED "power_throttled_s"
#define GPU_THERMAL_THROTTLED "thermal_throttled_s"
#define GPU_OTHER_THROTTLED "other_throttled_s"

/* Its blocks are JOB/GPU. They also have GPU_MEMORY, the job's own, and GPU_BUSY, the whole GPU's.
 */
#define JOB_GPU_SCOPE "jobgpu"
#define JOB_GPU_HELD "held_s"
#define JOB_GPU_PROCESSES "processes"
