/*
 * node_floor ticks     a cpu-clock event on each CPU, once a second, with no program
 * node_floor FILE...   reads each file once a second, and does nothing with it
 */
#include <err.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FILES_MAX 16

static void start_ticks(void)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attr),
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = 1000000000,
		.pinned = 1,
	};

	for (long cpu = 0; cpu < sysconf(_SC_NPROCESSORS_ONLN); cpu++)
		if (syscall(SYS_perf_event_open, &attr, -1, cpu, -1, 0) < 0)
			err(EXIT_FAILURE, "tick");
}

int main(int argc, char **argv)
{
	static char text[1 << 16];
	int fds[FILES_MAX], count = 0;

	if (argc < 2 || argc > FILES_MAX)
		errx(EXIT_FAILURE, "usage: node_floor ticks|FILE...");
	if (strcmp(argv[1], "ticks") == 0)
		start_ticks();
	else
		for (; count < argc - 1; count++)
			fds[count] = open(argv[count + 1], O_RDONLY);
	for (;; sleep(1))
		for (int i = 0; i < count; i++)
			if (pread(fds[i], text, sizeof(text), 0) < 0)
				err(EXIT_FAILURE, "%s", argv[i + 1]);
}
