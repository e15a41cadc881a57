/*
 * clock_gaps WINDOWS: spins on the clock, and prints for each window of 20 ms the nanoseconds that
 * it was interrupted. A window holds a whole number of scheduler ticks at every HZ.
 */
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"

#define WINDOW_NS (20 * NS_PER_MS)
#define WINDOWS_MAX 1000
#define GAP_MIN_NS 500

int main(int argc, char **argv)
{
	uint64_t windows = argc == 2 ? strtoull(argv[1], NULL, 10) : 0,
		 gaps_ns[WINDOWS_MAX] = { 0 };
	uint64_t start_ns = monotonic_ns();

	if (!windows || windows > WINDOWS_MAX)
		return EXIT_FAILURE;
	for (uint64_t spun_ns = 0, step_ns; spun_ns < windows * WINDOW_NS; spun_ns += step_ns) {
		step_ns = monotonic_ns() - start_ns - spun_ns;
		if (step_ns >= GAP_MIN_NS)
			gaps_ns[spun_ns / WINDOW_NS] += step_ns;
	}
	for (uint64_t i = 0; i < windows; i++)
		printf("%lu\n", gaps_ns[i]);
	return EXIT_SUCCESS;
}
