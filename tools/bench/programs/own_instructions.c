/* own_instructions COMMAND...: prints the command's user instructions in each second, to stderr. */
#include <err.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_HARDWARE,
		.size = sizeof(attr),
		.config = PERF_COUNT_HW_INSTRUCTIONS,
		.exclude_kernel = 1,
	};
	unsigned long long before = 0, count;
	pid_t pid = argc > 1 ? fork() : -1;
	int fd;

	if (pid == 0)
		execvp(argv[1], argv + 1);
	if (pid <= 0)
		err(EXIT_FAILURE, "command");
	fd = (int)syscall(SYS_perf_event_open, &attr, pid, -1, -1, 0);
	for (sleep(1); waitpid(pid, NULL, WNOHANG) == 0; sleep(1)) {
		if (read(fd, &count, sizeof(count)) != sizeof(count))
			err(EXIT_FAILURE, "counter");
		fprintf(stderr, "instructions %llu\n", count - before);
		before = count;
	}
	return EXIT_SUCCESS;
}
