/*
 * clock_gaps MILLISECONDS: spins on the clock. For each interruption it prints the time and the
 * length in ns, and how often another task took the CPU in it.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "lib/base/clock.h"

#define GAP_MIN_NS 500
#define GAPS_MAX 20000

struct gap {
	uint64_t start_ns, length_ns;
	long switches;
};

static long preemptions(void)
{
	struct rusage usage;

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_nivcsw;
}

int main(int argc, char **argv)
{
	static struct gap gaps[GAPS_MAX];
	uint64_t last_ns, end_ns;
	size_t count = 0;
	long switches;

	if (argc != 2)
		return EXIT_FAILURE;
	/* A page fault would be a gap too. */
	explicit_bzero(gaps, sizeof(gaps));
	switches = preemptions();
	last_ns = monotonic_ns();
	end_ns = last_ns + strtoull(argv[1], NULL, 10) * NS_PER_MS;
	while (last_ns < end_ns && count < GAPS_MAX) {
		uint64_t now_ns = monotonic_ns();

		if (now_ns - last_ns >= GAP_MIN_NS) {
			gaps[count] =
				(struct gap){ last_ns, now_ns - last_ns, preemptions() - switches };
			switches += gaps[count++].switches;
			now_ns = monotonic_ns();
		}
		last_ns = now_ns;
	}
	for (size_t i = 0; i < count; i++)
		printf("%lu %lu %ld\n", gaps[i].start_ns, gaps[i].length_ns, gaps[i].switches);
	return EXIT_SUCCESS;
}
