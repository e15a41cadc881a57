/*
 * nfs_mounts mount VERSION EXPORT COUNT: so many superblocks of a server on loopback, in /mnt.
 * nfs_mounts read COUNT: prints the CPU time, in ns, of each reading of their statistics.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static long cpu_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
	return now.tv_sec * 1000000000L + now.tv_nsec;
}

static int mount_all(const char *version, const char *export, long count)
{
	char options[128], path[64];

	snprintf(options, sizeof(options), "vers=%s,addr=127.0.0.1,proto=tcp,nosharecache,%s",
		 version, version[0] == '3' ? "nolock,noacl" : "clientaddr=127.0.0.1");
	for (long i = 0; i < count; i++) {
		snprintf(path, sizeof(path), "/mnt/project%ld", i);
		mkdir(path, 0755);
		if (mount(export, path, "nfs", 0, options) < 0) {
			perror(path);
			return EXIT_FAILURE;
		}
	}
	return EXIT_SUCCESS;
}

static int read_all(long count)
{
	static char text[1 << 17];
	int fd = open("/proc/self/mountstats", O_RDONLY);

	for (long i = 0; fd >= 0 && i < count; i++) {
		long start_ns = cpu_ns();

		lseek(fd, 0, SEEK_SET);
		while (read(fd, text, sizeof(text)) > 0)
			;
		printf("read %ld\n", cpu_ns() - start_ns);
	}
	return fd < 0;
}

int main(int argc, char **argv)
{
	if (argc == 5 && strcmp(argv[1], "mount") == 0)
		return mount_all(argv[2], argv[3], strtol(argv[4], NULL, 10));
	return argc == 3 ? read_all(strtol(argv[2], NULL, 10)) : EXIT_FAILURE;
}
