#include "sampler/node/reference_clock.h"

#ifdef __x86_64__

#include <sched.h>
#include <stdlib.h>
#include <x86intrin.h>

#include "lib/base/clock.h"

/*
 * No file holds the TSC's rate, and CPUID has it only on newer Intel CPUs. So it is timed against
 * the raw clock, which NTP does not adjust.
 */

#define READINGS 128
#define ATTEMPTS 3
/* A slow clock, such as the HPET, is also a coarse one, and needs a longer span for 6 digits. */
#define SPAN_IN_READINGS 20000
#define SPAN_MIN_NS (2 * NS_PER_MS)
#define SPAN_MAX_NS (20 * NS_PER_MS)

struct reading {
	uint64_t ticks;
	uint64_t time_ns;
};

static void take_readings(struct reading *readings)
{
	for (size_t i = 0; i < READINGS; i++) {
		_mm_lfence();
		readings[i].ticks = __rdtsc();
		readings[i].time_ns = clock_ns(CLOCK_MONOTONIC_RAW);
	}
}

static uint64_t span_needed_ns(const struct reading *readings)
{
	uint64_t span_ns = SPAN_MAX_NS;

	for (size_t i = 1; i < READINGS; i++) {
		uint64_t enough_ns =
			(readings[i].time_ns - readings[i - 1].time_ns) * SPAN_IN_READINGS;

		if (enough_ns < span_ns)
			span_ns = enough_ns;
	}
	return span_ns < SPAN_MIN_NS ? SPAN_MIN_NS : span_ns;
}

static int compare_doubles(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;

	return (a > b) - (a < b);
}

static double measure_hz(void)
{
	struct reading before[READINGS], after[READINGS];
	double rates_hz[READINGS], sum_hz = 0;
	struct timespec span;

	take_readings(before);
	span = timespec_of(span_needed_ns(before));
	while (nanosleep(&span, &span) < 0) {
	}
	take_readings(after);
	for (size_t i = 0; i < READINGS; i++)
		rates_hz[i] = (double)(after[i].ticks - before[i].ticks) * NS_PER_S /
			      (double)(after[i].time_ns - before[i].time_ns);
	/* The mean of the middle half leaves out readings that an interrupt or a miss delayed. */
	qsort(rates_hz, READINGS, sizeof(*rates_hz), compare_doubles);
	for (size_t i = READINGS / 4; i < READINGS * 3 / 4; i++)
		sum_hz += rates_hz[i];
	return sum_hz * 2 / READINGS;
}

uint64_t reference_clock_hz(int online_cpu)
{
	double hz = 0;

	/* The TSCs of two CPUs can differ, so measure again if the thread has moved. */
	for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
		int cpu = sched_getcpu();

		hz = measure_hz();
		if (sched_getcpu() == cpu)
			break;
	}
	return (uint64_t)(hz / 1000 + 0.5) * 1000;
}

#else

#include "lib/base/file.h"

uint64_t reference_clock_hz(int online_cpu)
{
	uint64_t mhz = 0;

	file_read_u64(&mhz, "/sys/devices/system/cpu/cpu%d/acpi_cppc/nominal_freq", online_cpu);
	return mhz * 1000000;
}

#endif
