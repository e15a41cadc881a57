/* Compiles only if our declarations agree with NVIDIA's header, where that can be found. */
#include <stddef.h>

#include "../../user/sampler/sources/gpu/nvml.h"

#if __has_include(<nvml.h>)
#include <nvml.h>

#define SAME(ours, theirs) _Static_assert((uint64_t)(ours) == (uint64_t)(theirs), #ours)
#define SAME_MEMBER(ours, our_member, theirs, their_member)                      \
	SAME(sizeof(struct ours), sizeof(theirs));                               \
	SAME(offsetof(struct ours, our_member), offsetof(theirs, their_member)); \
	SAME(sizeof((struct ours){ 0 }.our_member), sizeof((theirs){ 0 }.their_member))
#define TAKES(function, ...)                                                             \
	_Static_assert(__builtin_types_compatible_p(__typeof__(nvmlDeviceGet##function), \
						    nvmlReturn_t(__VA_ARGS__)),          \
		       #function)

SAME_MEMBER(nvml_pci, address, nvmlPciInfo_t, busId);
SAME_MEMBER(nvml_utilization, gpu_percent, nvmlUtilization_t, gpu);
SAME_MEMBER(nvml_memory, total, nvmlMemory_t, total);
SAME_MEMBER(nvml_memory, used, nvmlMemory_t, used);
SAME_MEMBER(nvml_memory_v2, version, nvmlMemory_v2_t, version);
SAME_MEMBER(nvml_memory_v2, total, nvmlMemory_v2_t, total);
SAME_MEMBER(nvml_memory_v2, used, nvmlMemory_v2_t, used);
SAME_MEMBER(nvml_temperature, version, nvmlTemperature_t, version);
SAME_MEMBER(nvml_temperature, sensor, nvmlTemperature_t, sensorType);
SAME_MEMBER(nvml_temperature, celsius, nvmlTemperature_t, temperature);
SAME_MEMBER(nvml_process, pid, nvmlProcessInfo_t, pid);
SAME_MEMBER(nvml_process, memory_bytes, nvmlProcessInfo_t, usedGpuMemory);

SAME(NVML_VERSION_OF(struct nvml_memory_v2, 2), nvmlMemory_v2);
SAME(NVML_VERSION_OF(struct nvml_temperature, 1), nvmlTemperature_v1);
SAME(NVML_TEXT_BYTES, NVML_DEVICE_UUID_V2_BUFFER_SIZE);
SAME(NVML_TEXT_BYTES, NVML_DEVICE_NAME_V2_BUFFER_SIZE);
SAME(NVML_SENSOR_DIE, NVML_TEMPERATURE_GPU);
SAME(NVML_CLOCK_OF_SM, NVML_CLOCK_SM);
SAME(NVML_UNKNOWN_BYTES, NVML_VALUE_NOT_AVAILABLE);

SAME(NVML_OK, NVML_SUCCESS);
SAME(NVML_UNSUPPORTED, NVML_ERROR_NOT_SUPPORTED);
SAME(NVML_FORBIDDEN, NVML_ERROR_NO_PERMISSION);
SAME(NVML_TOO_SMALL, NVML_ERROR_INSUFFICIENT_SIZE);
SAME(NVML_NO_DRIVER, NVML_ERROR_DRIVER_NOT_LOADED);
SAME(NVML_NO_FUNCTION, NVML_ERROR_FUNCTION_NOT_FOUND);
SAME(NVML_LOST, NVML_ERROR_GPU_IS_LOST);
SAME(NVML_NEEDS_RESET, NVML_ERROR_RESET_REQUIRED);
SAME(NVML_OTHER_DRIVER, NVML_ERROR_LIB_RM_VERSION_MISMATCH);

SAME(NVML_POWER_CAP, nvmlClocksEventReasonSwPowerCap);
SAME(NVML_HARDWARE_SLOWDOWN, nvmlClocksThrottleReasonHwSlowdown);
SAME(NVML_SYNC_BOOST, nvmlClocksEventReasonSyncBoost);
SAME(NVML_SOFTWARE_THERMAL, nvmlClocksEventReasonSwThermalSlowdown);
SAME(NVML_HARDWARE_THERMAL, nvmlClocksThrottleReasonHwThermalSlowdown);
SAME(NVML_POWER_BRAKE, nvmlClocksThrottleReasonHwPowerBrakeSlowdown);

TAKES(Count_v2, unsigned *);
TAKES(HandleByIndex_v2, unsigned, nvmlDevice_t *);
TAKES(Name, nvmlDevice_t, char *, unsigned);
TAKES(UUID, nvmlDevice_t, char *, unsigned);
TAKES(PciInfo_v3, nvmlDevice_t, nvmlPciInfo_t *);
TAKES(UtilizationRates, nvmlDevice_t, nvmlUtilization_t *);
TAKES(MemoryInfo, nvmlDevice_t, nvmlMemory_t *);
TAKES(MemoryInfo_v2, nvmlDevice_t, nvmlMemory_v2_t *);
TAKES(TotalEnergyConsumption, nvmlDevice_t, unsigned long long *);
TAKES(PowerUsage, nvmlDevice_t, unsigned *);
TAKES(Temperature, nvmlDevice_t, nvmlTemperatureSensors_t, unsigned *);
TAKES(TemperatureV, nvmlDevice_t, nvmlTemperature_t *);
TAKES(ClockInfo, nvmlDevice_t, nvmlClockType_t, unsigned *);
TAKES(CurrentClocksEventReasons, nvmlDevice_t, unsigned long long *);
TAKES(CurrentClocksThrottleReasons, nvmlDevice_t, unsigned long long *);
TAKES(ComputeRunningProcesses_v3, nvmlDevice_t, unsigned *, nvmlProcessInfo_t *);
#endif
