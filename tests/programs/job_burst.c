/*
 * job_burst DIRECTORY FIRST COUNT MS: runs jobs one after another, as a scheduler would. Each gets
 * a cgroup named by its number, works until MS have passed, and has its cgroup removed at once.
 * Prints each number with the microseconds of CPU time that its cgroup counted.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static FILE *open_in(const char *cgroup, const char *name, const char *mode)
{
	char path[64];
	FILE *file;

	snprintf(path, sizeof(path), "%s/%s", cgroup, name);
	file = fopen(path, mode);
	if (!file)
		err(EXIT_FAILURE, "%s", path);
	return file;
}

static void work(const char *cgroup, double length_ms)
{
	FILE *procs = open_in(cgroup, "cgroup.procs", "w");

	if (fputs("0", procs) < 0 || fclose(procs))
		_exit(EXIT_FAILURE);
	for (double end_ms = now_ms() + length_ms; now_ms() < end_ms;)
		;
	_exit(EXIT_SUCCESS);
}

int main(int argc, char **argv)
{
	if (argc != 5 || chdir(argv[1]) < 0)
		errx(EXIT_FAILURE, "wrong usage; see the top of job_burst.c");
	for (long i = 0; i < strtol(argv[3], NULL, 10); i++) {
		char cgroup[32], usage[64] = "";
		int status = -1;
		FILE *file;

		snprintf(cgroup, sizeof(cgroup), "%ld", strtol(argv[2], NULL, 10) + i);
		if (mkdir(cgroup, 0755) < 0)
			err(EXIT_FAILURE, "%s", cgroup);
		if (fork() == 0)
			work(cgroup, strtod(argv[4], NULL));
		wait(&status);
		file = open_in(cgroup, "cpu.stat", "r");
		if (status || fscanf(file, "usage_usec %63s", usage) != 1 || rmdir(cgroup) < 0)
			errx(EXIT_FAILURE, "job %s failed", cgroup);
		fclose(file);
		dprintf(STDOUT_FILENO, "%s %s\n", cgroup, usage);
	}
	return EXIT_SUCCESS;
}
