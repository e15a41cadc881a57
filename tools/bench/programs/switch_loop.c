/*
 * switch_loop CGROUP CPU CGROUP CPU: two processes, each in that cgroup and on that CPU,
 * pass a byte back and forth. Prints the nanoseconds that one pass takes in the median batch.
 */
#include <err.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"

/* Short enough that most batches are not interrupted by another task. */
#define BATCH_ROUNDS 50
#define BATCHES 60

static void go_to(const char *cgroup, const char *cpu)
{
	AUTO_FREE char *path = xasprintf("%s/cgroup.procs", cgroup);
	AUTO_CLOSE int fd = open(path, O_WRONLY);
	cpu_set_t only;

	CPU_ZERO(&only);
	CPU_SET(strtol(cpu, NULL, 10), &only);
	if (write(fd, "0", 1) != 1 || sched_setaffinity(0, sizeof(only), &only) < 0)
		err(EXIT_FAILURE, "%s", cgroup);
}

static uint64_t time_batch(int out_fd, int in_fd)
{
	uint64_t start_ns = monotonic_ns();
	char byte = 0;

	for (int round = 0; round < BATCH_ROUNDS; round++)
		if (write(out_fd, &byte, 1) != 1 || read(in_fd, &byte, 1) != 1)
			errx(EXIT_FAILURE, "the other process has gone");
	return monotonic_ns() - start_ns;
}

static int compare_times(const void *a, const void *b)
{
	return (*(const uint64_t *)a > *(const uint64_t *)b) -
	       (*(const uint64_t *)a < *(const uint64_t *)b);
}

int main(int argc, char **argv)
{
	int there[2], back[2];
	uint64_t batch_ns[BATCHES], median_ns;
	char byte;

	if (argc != 5 || pipe(there) < 0 || pipe(back) < 0)
		errx(EXIT_FAILURE, "wrong usage; see the top of switch_loop.c");
	if (fork() == 0) {
		close(there[1]);
		go_to(argv[3], argv[4]);
		while (read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1)
			;
		return EXIT_SUCCESS;
	}
	close(back[1]);
	go_to(argv[1], argv[2]);
	for (int i = 0; i < BATCHES; i++)
		batch_ns[i] = time_batch(there[1], back[0]);
	qsort(batch_ns, BATCHES, sizeof(*batch_ns), compare_times);
	median_ns = batch_ns[BATCHES / 2];
	printf("%.1f\n", (double)median_ns / (2 * BATCH_ROUNDS));
	close(there[1]);
	wait(NULL);
	return EXIT_SUCCESS;
}
