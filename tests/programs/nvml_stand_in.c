/*
 * A libnvidia-ml.so.1 whose GPUs are the folders gpu0, gpu1... in $NVML_STAND_IN. Each function
 * reads its numbers from a file there, at each call. In place of numbers a file may say "error N"
 * or "hang", which lasts until the file changes. With no file the function is unsupported. A file
 * named `all` answers for every function. With -DOLD_DRIVER it has only the older functions.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "../../user/sampler/sources/gpu/nvml.h"

#define NUMBERS_MAX 16
#define WRONG_VERSION 25
#define EXPORT(name, ...)      \
	int name(__VA_ARGS__); \
	int name(__VA_ARGS__)

static char folders[8][8];

struct answer {
	int result;
	unsigned count;
	uint64_t numbers[NUMBERS_MAX];
};

static FILE *open_file(const char *folder, const char *name)
{
	char path[4096];

	snprintf(path, sizeof(path), "%s/%s/%s", getenv("NVML_STAND_IN"), folder, name);
	return fopen(path, "re");
}

static struct answer ask(const char *folder, const char *name)
{
	struct answer answer = { 0 };
	char text[256], *rest = text, *end;

	do {
		FILE *file = open_file(folder, "all") ?: open_file(folder, name);

		if (!file)
			return (struct answer){ .result = NVML_UNSUPPORTED };
		text[fread(text, 1, sizeof(text) - 1, file)] = '\0';
		fclose(file);
	} while (strcmp(text, "hang") == 0 && usleep(10000) == 0);
	if (strncmp(text, "error ", 6) == 0)
		return (struct answer){ .result = (int)strtol(text + 6, NULL, 10) };
	for (; answer.count < NUMBERS_MAX; answer.count++, rest = end) {
		answer.numbers[answer.count] = strtoull(rest, &end, 0);
		if (end == rest)
			break;
	}
	return answer;
}

static int ask_u32(const char *folder, const char *name, uint32_t *number)
{
	struct answer answer = ask(folder, name);

	*number = (uint32_t)answer.numbers[0];
	return answer.result;
}

/* Like the real one, it keeps the device open from now on. */
EXPORT(nvmlInit_v2, void)
{
	static FILE *device;

	device = device ?: open_file(".", "count");
	return ask(".", "count").result;
}

EXPORT(nvmlDeviceGetCount_v2, uint32_t *count)
{
	return ask_u32(".", "count", count);
}

EXPORT(nvmlDeviceGetHandleByIndex_v2, uint32_t index, void **gpu)
{
	int result;

	snprintf(folders[index], sizeof(*folders), "gpu%u", index % 8);
	*gpu = folders[index];
	result = ask(*gpu, "handle").result;
	return result == NVML_UNSUPPORTED ? NVML_OK : result;
}

EXPORT(nvmlDeviceGetName, void *gpu, char *text, uint32_t size)
{
	snprintf(text, size, "Stand-in");
	return NVML_OK;
}

EXPORT(nvmlDeviceGetUUID, void *gpu, char *text, uint32_t size)
{
	snprintf(text, size, "GPU-of-%s", (char *)gpu);
	return NVML_OK;
}

EXPORT(nvmlDeviceGetPciInfo_v3, void *gpu, struct nvml_pci *pci)
{
	*pci = (struct nvml_pci){ .address = "00000000:3B:00.0" };
	return NVML_OK;
}

EXPORT(nvmlDeviceGetUtilizationRates, void *gpu, struct nvml_utilization *utilization)
{
	utilization->memory_percent = 7;
	return ask_u32(gpu, "busy", &utilization->gpu_percent);
}

/* The file has total, reserved and used. */
EXPORT(nvmlDeviceGetMemoryInfo, void *gpu, struct nvml_memory *memory)
{
	struct answer answer = ask(gpu, "memory");
	uint64_t used = answer.numbers[1] + answer.numbers[2];

	*memory = (struct nvml_memory){ answer.numbers[0], answer.numbers[0] - used, used };
	return answer.result;
}

/* The file has the rate, in watts. */
EXPORT(nvmlDeviceGetTotalEnergyConsumption, void *gpu, uint64_t *energy_mj)
{
	struct answer answer = ask(gpu, "energy");
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	*energy_mj = answer.numbers[0] * (now.tv_sec * 1000000 + now.tv_nsec / 1000) / 1000;
	return answer.result;
}

EXPORT(nvmlDeviceGetPowerUsage, void *gpu, uint32_t *power_mw)
{
	return ask_u32(gpu, "power", power_mw);
}

EXPORT(nvmlDeviceGetClockInfo, void *gpu, int clock, uint32_t *mhz)
{
	return ask_u32(gpu, clock == NVML_CLOCK_OF_SM ? "clock" : "other_clock", mhz);
}

static int get_reasons(void *gpu, uint64_t *reasons)
{
	struct answer answer = ask(gpu, "reasons");

	*reasons = answer.numbers[0];
	return answer.result;
}

/* The file has the size of an entry, then pairs of a process id and its bytes. */
static int get_processes(void *gpu, uint32_t *count, char *entries)
{
	struct answer answer = ask(gpu, "processes");

	*count = answer.count / 2;
	memset(entries, 0, *count * answer.numbers[0]);
	for (uint32_t i = 0; i < *count; i++)
		*(struct nvml_process *)(entries + i * answer.numbers[0]) =
			(struct nvml_process){ (uint32_t)answer.numbers[1 + 2 * i],
					       answer.numbers[2 + 2 * i], UINT32_MAX, UINT32_MAX };
	return answer.result;
}

#ifdef OLD_DRIVER
EXPORT(nvmlDeviceGetTemperature, void *gpu, int sensor, uint32_t *celsius)
{
	return ask_u32(gpu, "temperature", celsius);
}

EXPORT(nvmlDeviceGetCurrentClocksThrottleReasons, void *gpu, uint64_t *reasons)
{
	return get_reasons(gpu, reasons);
}

EXPORT(nvmlDeviceGetComputeRunningProcesses_v2, void *gpu, uint32_t *count, void *entries)
{
	return get_processes(gpu, count, entries);
}
#else
EXPORT(nvmlDeviceGetMemoryInfo_v2, void *gpu, struct nvml_memory_v2 *memory)
{
	struct answer answer = ask(gpu, "memory");
	const uint64_t *bytes = answer.numbers;

	if (memory->version != 0x02000028)
		return WRONG_VERSION;
	*memory = (struct nvml_memory_v2){ memory->version, bytes[0], bytes[1],
					   bytes[0] - bytes[1] - bytes[2], bytes[2] };
	return answer.result;
}

EXPORT(nvmlDeviceGetTemperatureV, void *gpu, struct nvml_temperature *temperature)
{
	if (temperature->version != 0x0100000c)
		return WRONG_VERSION;
	return ask_u32(gpu, "temperature", (uint32_t *)&temperature->celsius);
}

EXPORT(nvmlDeviceGetCurrentClocksEventReasons, void *gpu, uint64_t *reasons)
{
	return get_reasons(gpu, reasons);
}

EXPORT(nvmlDeviceGetComputeRunningProcesses_v3, void *gpu, uint32_t *count, void *entries)
{
	return get_processes(gpu, count, entries);
}
#endif
