/*
 * steady_load DEVICE RATE: until it is ended, sends RATE datagrams a second on loopback, writes as
 * many blocks past the page cache, and has each CPU spend RATE / 4 percent of its time in user mode
 * and the rest in the kernel. It catches up after a delay, so the rates hold.
 */
#include <fcntl.h>
#include <netinet/in.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#define BLOCK_BYTES 16384
#define BLOCKS_MAX 64
#define NS_PER_S 1000000000

static double user_ticks_per_s, ticks_at_start;

static double now_s(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / NS_PER_S;
}

/* How far the node's user time is ahead of the rate. Other processes' time counts too. */
static double ticks_ahead(int stat)
{
	char text[64] = "";

	if (pread(stat, text, sizeof(text) - 1, 0) <= 0)
		exit(1);
	return strtod(text + sizeof("cpu"), NULL) - user_ticks_per_s * now_s();
}

static void *keep_busy(void *unused)
{
	int stat = open("/proc/stat", O_RDONLY);

	/* Above ordinary processes, and below what has deadlines to meet. */
	setpriority(PRIO_PROCESS, 0, -13);
	for (;;)
		if (ticks_ahead(stat) < ticks_at_start)
			for (volatile int i = 0; i < 2000000; i++)
				;
	return NULL;
}

static void start_threads(double share)
{
	cpu_set_t cpus, one;
	pthread_t thread;

	sched_getaffinity(0, sizeof(cpus), &cpus);
	user_ticks_per_s = share * CPU_COUNT(&cpus) * (double)sysconf(_SC_CLK_TCK);
	ticks_at_start = ticks_ahead(open("/proc/stat", O_RDONLY));
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		if (!CPU_ISSET(cpu, &cpus))
			continue;
		CPU_ZERO(&one);
		CPU_SET(cpu, &one);
		if (pthread_create(&thread, NULL, keep_busy, NULL))
			exit(1);
		pthread_setaffinity_np(thread, sizeof(one), &one);
	}
}

int main(int argc, char **argv)
{
	static _Alignas(4096) char blocks[BLOCKS_MAX * BLOCK_BYTES];
	struct sockaddr_in self = { .sin_family = AF_INET,
				    .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	int disk = argc == 3 ? open(argv[1], O_WRONLY | O_DIRECT) : -1;
	int udp = socket(AF_INET, SOCK_DGRAM, 0);
	socklen_t length = sizeof(self);
	double rate, start_s;

	if (disk < 0 || bind(udp, (struct sockaddr *)&self, length) < 0 ||
	    getsockname(udp, (struct sockaddr *)&self, &length) < 0 ||
	    connect(udp, (struct sockaddr *)&self, length) < 0) {
		perror("steady_load");
		return 1;
	}
	alarm(300); /* in case the test is killed */
	rate = strtod(argv[2], NULL);
	start_threads(rate / 400);
	start_s = now_s();
	/* All that is due goes into one write, as each has to wait for the disk's thread. */
	for (long done = 0;; usleep(2000)) {
		size_t count = 0;

		for (; count < BLOCKS_MAX && (double)done < (now_s() - start_s) * rate;
		     count++, done++)
			if (send(udp, blocks, 1000, 0) < 0 || recv(udp, blocks, 1000, 0) < 0)
				return 1;
		if (pwrite(disk, blocks, count * BLOCK_BYTES, 0) < 0)
			return 1;
	}
}
