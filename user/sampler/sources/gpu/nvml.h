/*
 * The part of NVIDIA's management library that we call. It is opened at run time, so these are our
 * own declarations. tests/programs/nvml_layouts.c checks them against NVIDIA's header.
 */
#pragma once

#include <stdint.h>

#define NVML_LIBRARY "libnvidia-ml.so.1"

enum nvml_result {
	NVML_OK = 0,
	NVML_UNSUPPORTED = 3,
	NVML_FORBIDDEN = 4,
	NVML_TOO_SMALL = 7,
	NVML_NO_DRIVER = 9,
	NVML_NO_FUNCTION = 13,
	NVML_LOST = 15,
	NVML_NEEDS_RESET = 16,
	NVML_OTHER_DRIVER = 18,
};

#define NVML_TEXT_BYTES 96
#define NVML_SENSOR_DIE 0
#define NVML_CLOCK_OF_SM 1
#define NVML_UNKNOWN_BYTES UINT64_MAX

/* Why the clocks are lowered. The other bits are idleness and settings. */
#define NVML_POWER_CAP 0x4
#define NVML_HARDWARE_SLOWDOWN 0x8
#define NVML_SYNC_BOOST 0x10
#define NVML_SOFTWARE_THERMAL 0x20
#define NVML_HARDWARE_THERMAL 0x40
#define NVML_POWER_BRAKE 0x80

#define NVML_VERSION_OF(type, number) ((uint32_t)sizeof(type) | (number) << 24)

struct nvml_pci {
	char old_address[16];
	uint32_t domain, bus, device, id, subsystem;
	char address[32];
};

struct nvml_utilization {
	uint32_t gpu_percent, memory_percent;
};

struct nvml_memory {
	uint64_t total, free, used;
};

struct nvml_memory_v2 {
	uint32_t version;
	uint64_t total, reserved, free, used;
};

struct nvml_temperature {
	uint32_t version;
	int32_t sensor, celsius;
};

struct nvml_process {
	uint32_t pid;
	uint64_t memory_bytes;
	uint32_t gpu_instance, compute_instance;
};

/* Each with its symbol after "nvmlDeviceGet", an older one or NULL, and its parameters. */
#define NVML_DEVICE_FUNCTIONS(F)                                                         \
	F(count, "Count_v2", NULL, uint32_t *)                                           \
	F(handle, "HandleByIndex_v2", NULL, uint32_t, void **)                           \
	F(name, "Name", NULL, void *, char *, uint32_t)                                  \
	F(uuid, "UUID", NULL, void *, char *, uint32_t)                                  \
	F(pci, "PciInfo_v3", NULL, void *, struct nvml_pci *)                            \
	F(utilization, "UtilizationRates", NULL, void *, struct nvml_utilization *)      \
	F(memory, "MemoryInfo", NULL, void *, struct nvml_memory *)                      \
	F(memory_v2, "MemoryInfo_v2", NULL, void *, struct nvml_memory_v2 *)             \
	F(energy_mj, "TotalEnergyConsumption", NULL, void *, uint64_t *)                 \
	F(power_mw, "PowerUsage", NULL, void *, uint32_t *)                              \
	F(temperature, "Temperature", NULL, void *, int, uint32_t *)                     \
	F(temperature_v, "TemperatureV", NULL, void *, struct nvml_temperature *)        \
	F(clock_mhz, "ClockInfo", NULL, void *, int, uint32_t *)                         \
	F(reasons, "CurrentClocksEventReasons", "CurrentClocksThrottleReasons", void *,  \
	  uint64_t *)                                                                    \
	F(processes, "ComputeRunningProcesses_v3", "ComputeRunningProcesses_v2", void *, \
	  uint32_t *, void *)
