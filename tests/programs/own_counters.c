/*
 * own_counters COUNT SECONDS [software|cycles|pinned]: counts itself with one group of COUNT events
 * for so long, as PAPI does, and prints the share of the time for which the group was counting.
 * With `cycles` its leader counts those, and with `pinned` it is pinned too.
 */
#include <err.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static double now_s(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
	const char *mode = argc > 3 ? argv[3] : "";
	int is_software = strcmp(mode, "software") == 0;
	struct perf_event_attr attr = {
		.type = is_software ? PERF_TYPE_SOFTWARE : PERF_TYPE_HARDWARE,
		.size = sizeof(attr),
		.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
		.exclude_kernel = 1,
	};
	struct {
		unsigned long long count, enabled, running;
	} reading;
	int leader = -1;
	double end_s;

	if (argc < 3)
		return EXIT_FAILURE;
	for (long left = strtol(argv[1], NULL, 10); left > 0; left--) {
		int fd;

		attr.config = is_software	    ? PERF_COUNT_SW_PAGE_FAULTS :
			      mode[0] && leader < 0 ? PERF_COUNT_HW_CPU_CYCLES :
						      PERF_COUNT_HW_INSTRUCTIONS;
		attr.disabled = leader < 0;
		attr.pinned = leader < 0 && strcmp(mode, "pinned") == 0;
		fd = (int)syscall(SYS_perf_event_open, &attr, 0, -1, leader, 0);
		if (fd < 0)
			err(EXIT_FAILURE, "perf_event_open");
		if (leader < 0)
			leader = fd;
	}
	ioctl(leader, PERF_EVENT_IOC_ENABLE, 0);
	/* Reading the clock is slow in an emulator. */
	for (end_s = now_s() + strtod(argv[2], NULL); now_s() < end_s;)
		for (int i = 0; i < 100000; i++)
			__asm__ volatile("");
	if (read(leader, &reading, sizeof(reading)) != sizeof(reading))
		err(EXIT_FAILURE, "read");
	printf("%.4f\n", (double)reading.running / (double)reading.enabled);
	return EXIT_SUCCESS;
}
