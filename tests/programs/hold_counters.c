/*
 * hold_counters COUNT COMMAND...: pins that many instruction counters on CPU 0, as the NMI watchdog
 * does with one, and becomes the command. Status 3: they did not all get a counter.
 */
#include <err.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_HARDWARE,
		.size = sizeof(attr),
		.config = PERF_COUNT_HW_INSTRUCTIONS,
		.pinned = 1,
	};

	if (argc < 3)
		return EXIT_FAILURE;
	for (long left = strtol(argv[1], NULL, 10); left > 0; left--) {
		int fd = (int)syscall(SYS_perf_event_open, &attr, -1, 0, -1, 0);
		unsigned long long count;

		if (read(fd, &count, sizeof(count)) != sizeof(count))
			errx(3, "no counter is left");
	}
	execvp(argv[2], argv + 2);
	err(EXIT_FAILURE, "%s", argv[2]);
}
