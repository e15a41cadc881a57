/* call_loop calls|forks COUNT: prints the ns that a call of `traced`, or a short process, takes. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/clock.h"

int traced(int number);

/* It starts with a push, which the kernel emulates: the cheapest probe, so our share shows most. */
__attribute__((noinline, weak)) int traced(int number)
{
	return number;
}

static void run_short_process(void)
{
	if (fork() == 0)
		_exit(0);
	wait(NULL);
}

int main(int argc, char **argv)
{
	long count = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
	bool forks = count && strcmp(argv[1], "forks") == 0;
	/* Probes run in the calling thread, so its CPU time has all their cost and no one else's.
	 */
	clockid_t clock = forks ? CLOCK_MONOTONIC : CLOCK_THREAD_CPUTIME_ID;
	uint64_t start_ns = clock_ns(clock);

	for (long i = 0; i < count; i++)
		if (forks)
			run_short_process();
		else
			traced((int)i);
	printf("%.1f\n", (double)(clock_ns(clock) - start_ns) / (double)count);
	return !count;
}
