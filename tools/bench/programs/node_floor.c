/*
 * node_floor ticks     on each CPU a tick a second with no program, and two unread counters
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
	struct perf_event_attr events[] = {
		{ .type = PERF_TYPE_SOFTWARE,
		  .config = PERF_COUNT_SW_CPU_CLOCK,
		  .sample_period = 1000000000,
		  .pinned = 1 },
		/* This costs an interrupt whenever its 32 bits run over. Cycles can have 64. */
		{ .type = PERF_TYPE_HARDWARE, .config = PERF_COUNT_HW_INSTRUCTIONS },
		{ .type = PERF_TYPE_HARDWARE, .config = PERF_COUNT_HW_CPU_CYCLES, .config1 = 1 },
	};

	for (long cpu = 0; cpu < sysconf(_SC_NPROCESSORS_ONLN); cpu++)
		for (size_t i = 0; i < sizeof(events) / sizeof(*events); i++)
			if (syscall(SYS_perf_event_open, &events[i], -1, cpu, -1, 0) < 0)
				err(EXIT_FAILURE, "event");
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
