/*
 * Loads of many tasks, and of known I/O.
 *   short N        starts N processes one after the other, each of which ends at once
 *   processes N    starts N sleeping processes, prints "ready", and ends them at the end of stdin
 *   threads N      likewise with threads
 *   leaderless N   likewise with two threads and N MiB of memory, but the main thread has ended
 *   vfork N        likewise with N MiB of memory, and a child of vfork that borrows it
 *   direct N FILE  reads N blocks past the cache; prints the seconds in all, running and waiting
 */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define BLOCK_BYTES 4096
#define STACK_BYTES (128 * 1024)

static void *wait_for_end(void *unused)
{
	char byte;

	while (read(STDIN_FILENO, &byte, 1) > 0)
		continue;
	exit(0);
}

static void *sleep_on(void *unused)
{
	while (pause() < 0)
		continue;
	return NULL;
}

static void announce(void)
{
	puts("ready");
	fflush(stdout);
}

static int announce_and_wait(void *unused)
{
	announce();
	wait_for_end(NULL);
	return 0;
}

static void take_memory(long mib)
{
	if (mmap(NULL, mib << 20, PROT_READ | PROT_WRITE,
		 MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) == MAP_FAILED)
		exit(1);
}

/* The stacks are one mapping, as a process may have only so many. */
static void start_threads(long count, void *(*function)(void *))
{
	char *stacks = mmap(NULL, count * STACK_BYTES, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
	pthread_attr_t attributes;
	pthread_t thread;

	madvise(stacks, count * STACK_BYTES, MADV_NOHUGEPAGE);
	pthread_attr_init(&attributes);
	for (long i = 0; i < count; i++) {
		pthread_attr_setstack(&attributes, stacks + i * STACK_BYTES, STACK_BYTES);
		if (pthread_create(&thread, &attributes, function, NULL) != 0)
			exit(1);
	}
}

static void add_times(double sign, double times[3])
{
	FILE *file = fopen("/proc/self/schedstat", "r");
	struct timespec wall, cpu;
	double wait_ns;

	clock_gettime(CLOCK_MONOTONIC, &wall);
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &cpu);
	if (!file || fscanf(file, "%*f %lf", &wait_ns) != 1)
		exit(1);
	fclose(file);
	times[0] += sign * ((double)wall.tv_sec + (double)wall.tv_nsec / 1e9);
	times[1] += sign * ((double)cpu.tv_sec + (double)cpu.tv_nsec / 1e9);
	times[2] += sign * wait_ns / 1e9;
}

static void read_direct(long count, const char *path)
{
	static char block[BLOCK_BYTES] __attribute__((aligned(BLOCK_BYTES)));
	int fd = open(path, O_RDONLY | O_DIRECT);
	double times[3] = { 0 };

	add_times(-1, times);
	for (long i = 0; i < count; i++)
		if (pread(fd, block, sizeof(block), 0) != sizeof(block))
			exit(1);
	add_times(1, times);
	printf("%f %f %f\n", times[0], times[1], times[2]);
}

int main(int argc, char **argv)
{
	long count = atol(argv[2]);

	if (strcmp(argv[1], "short") == 0) {
		for (long i = 0; i < count; i++) {
			/* NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.vfork) */
			if (vfork() == 0)
				_exit(0);
			wait(NULL);
		}
	} else if (strcmp(argv[1], "processes") == 0) {
		for (long i = 0; i < count; i++)
			if (fork() == 0)
				wait_for_end(NULL);
		announce();
		while (wait(NULL) > 0)
			continue;
	} else if (strcmp(argv[1], "threads") == 0) {
		start_threads(count, sleep_on);
		announce();
		wait_for_end(NULL);
	} else if (strcmp(argv[1], "leaderless") == 0) {
		take_memory(count);
		start_threads(2, wait_for_end);
		announce();
		pthread_exit(NULL);
	} else if (strcmp(argv[1], "vfork") == 0) {
		static char stack[STACK_BYTES] __attribute__((aligned(16)));

		take_memory(count);
		clone(announce_and_wait, stack + sizeof(stack), CLONE_VM | CLONE_VFORK, NULL);
	} else {
		read_direct(count, argv[3]);
	}
	return 0;
}
