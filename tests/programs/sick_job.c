/*
 * Processes for the scenes of explain's tests. Each prints its PID, and its seconds on a CPU,
 * waiting for one and in all, as the scheduler and the clock have them.
 *
 *   sick_job spin SECONDS          sick_job leak SECONDS MIB_A_SECOND
 *   sick_job duty SECONDS PERCENT  sick_job sweep SECONDS MIB
 *   sick_job sync SECONDS FILE     sick_job drip SECONDS FILE
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define MIB (1L << 20)
#define STEP_S 0.05

static double now_s(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void spin_until(double end_s)
{
	while (now_s() < end_s)
		for (volatile int i = 0; i < 20000; i++)
			;
}

static char *take_memory(long bytes)
{
	return mmap(NULL, (size_t)bytes, PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

static void touch(volatile char *memory, long bytes)
{
	for (long at = 0; at < bytes; at += 4096)
		memory[at]++;
}

static void write_until(double end_s, const char *path, int flags, size_t bytes)
{
	int fd = open(path, O_WRONLY | O_CREAT | flags, 0600);
	const char *block = take_memory(MIB);

	while (now_s() < end_s)
		if (pwrite(fd, block, bytes, 0) < 0)
			exit(1);
}

int main(int argc, char **argv)
{
	double start_s = now_s(), end_s = start_s + strtod(argv[2], NULL);
	long amount = argc > 3 ? strtol(argv[3], NULL, 10) : 0, leaked = 0;
	char *memory = take_memory(640 * MIB), line[128] = "", *rest;
	double run_ns;

	if (strcmp(argv[1], "sync") == 0)
		write_until(end_s, argv[3], O_DIRECT | O_DSYNC, MIB);
	if (strcmp(argv[1], "drip") == 0)
		write_until(end_s, argv[3], 0, 64);
	while (now_s() < end_s) {
		double step_s = now_s();

		if (strcmp(argv[1], "sweep") == 0)
			touch(memory, amount * MIB);
		for (; strcmp(argv[1], "leak") == 0 &&
		       (double)leaked < (step_s - start_s) * (double)amount;
		     leaked++)
			touch(memory + leaked * MIB, MIB);
		if (strcmp(argv[1], "duty") == 0) {
			spin_until(step_s + STEP_S * (double)amount / 100);
			usleep((useconds_t)(STEP_S * 1e4 * (double)(100 - amount)));
		} else {
			spin_until(step_s + STEP_S);
		}
	}
	if (read(open("/proc/self/schedstat", O_RDONLY), line, sizeof(line) - 1) < 0)
		return 1;
	run_ns = strtod(line, &rest);
	printf("%d %f %f %f\n", getpid(), run_ns / 1e9, strtod(rest, NULL) / 1e9,
	       now_s() - start_s);
	return 0;
}
