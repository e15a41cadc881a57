/*
 * guest_instructions NAME SECONDS [COMMAND...]: prints NAME and the instructions of each second,
 * while the command runs. Under QEMU's -icount one CPU's counter counts those of all CPUs.
 */
#include <err.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define SETTLE_S 5
#define SECONDS_MAX 60

static void sleep_until(struct timespec *time, int more_s)
{
	time->tv_sec += more_s;
	clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, time, NULL);
}

int main(int argc, char **argv)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_HARDWARE,
		.size = sizeof(attr),
		.config = PERF_COUNT_HW_INSTRUCTIONS,
		.pinned = 1,
	};
	int seconds = argc > 2 ? atoi(argv[2]) : 0;
	int fd = (int)syscall(SYS_perf_event_open, &attr, -1, 0, -1, PERF_FLAG_FD_CLOEXEC);
	uint64_t counts[SECONDS_MAX + 1];
	struct timespec next = { time(NULL), 500000000 };
	pid_t pid = 0;

	if (seconds < 1 || seconds > SECONDS_MAX)
		errx(EXIT_FAILURE, "usage: guest_instructions NAME SECONDS [COMMAND...]");
	if (fd < 0)
		err(EXIT_FAILURE, "counter");
	if (argc > 3 && (pid = fork()) <= 0) {
		if (pid == 0)
			execvp(argv[3], argv + 3);
		err(EXIT_FAILURE, "%s", argv[3]);
	}
	for (int i = 0; i <= seconds; i++) {
		sleep_until(&next, i ? 1 : SETTLE_S);
		if (read(fd, &counts[i], sizeof(*counts)) != sizeof(*counts))
			err(EXIT_FAILURE, "counter");
	}
	if (pid && waitpid(pid, NULL, WNOHANG) != 0)
		errx(EXIT_FAILURE, "%s ended early", argv[3]);
	if (pid && kill(pid, SIGKILL) == 0)
		waitpid(pid, NULL, 0);
	printf("%s:", argv[1]);
	for (int i = 0; i < seconds; i++)
		printf(" %llu", (unsigned long long)(counts[i + 1] - counts[i]));
	printf("\n");
	return EXIT_SUCCESS;
}
