/* clock_gaps MILLISECONDS: spins on the clock, and prints the nanoseconds that it was interrupted.
 */
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"

#define GAP_MIN_NS 500
/* Longer ones are another task or the hypervisor, and would drown the interrupts. */
#define GAP_MAX_NS 200000

int main(int argc, char **argv)
{
	uint64_t last_ns = monotonic_ns(), gaps_ns = 0, end_ns;

	if (argc != 2)
		return EXIT_FAILURE;
	for (end_ns = last_ns + strtoull(argv[1], NULL, 10) * NS_PER_MS; last_ns < end_ns;) {
		uint64_t step_ns = monotonic_ns() - last_ns;

		if (step_ns >= GAP_MIN_NS && step_ns <= GAP_MAX_NS)
			gaps_ns += step_ns;
		last_ns += step_ns;
	}
	printf("%lu\n", gaps_ns);
	return EXIT_SUCCESS;
}
