/* clock_gaps MILLISECONDS: spins on the clock, and prints each interruption's time and length in
 * ns. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"

#define GAP_MIN_NS 500
#define GAPS_MAX 20000

int main(int argc, char **argv)
{
	static uint64_t gaps[GAPS_MAX][2];
	uint64_t last_ns, end_ns;
	size_t count = 0;

	if (argc != 2)
		return EXIT_FAILURE;
	/* A page fault would be a gap too. */
	explicit_bzero(gaps, sizeof(gaps));
	last_ns = monotonic_ns();
	end_ns = last_ns + strtoull(argv[1], NULL, 10) * NS_PER_MS;
	while (last_ns < end_ns && count < GAPS_MAX) {
		gaps[count][0] = last_ns;
		last_ns = monotonic_ns();
		gaps[count][1] = last_ns - gaps[count][0];
		count += gaps[count][1] >= GAP_MIN_NS;
	}
	for (size_t i = 0; i < count; i++)
		printf("%lu %lu\n", gaps[i][0], gaps[i][1]);
	return EXIT_SUCCESS;
}
