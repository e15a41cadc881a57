/* spin_in PLACE SECONDS [NAME]: spends CPU time in "self", "anon", "kernel" or "vdso". */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

/* It refers to nothing outside itself, so a copy runs too. */
static __attribute__((noinline)) void count(void)
{
	for (volatile int i = 0; i < 1000000; i++)
		continue;
}

int main(int argc, char **argv)
{
	static char bytes[1 << 20];
	char *copy = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	int fd = open("/dev/urandom", O_RDONLY);
	struct timespec now;

	if (argc > 3)
		prctl(PR_SET_NAME, argv[3]);
	memcpy(copy, (const void *)count, 128);
	__builtin___clear_cache(copy, copy + 128);
	while ((double)clock() < strtod(argv[2], NULL) * CLOCKS_PER_SEC) {
		if (strcmp(argv[1], "self") == 0)
			count();
		else if (strcmp(argv[1], "anon") == 0)
			((void (*)(void))copy)();
		else if (strcmp(argv[1], "vdso") == 0)
			for (int i = 0; i < 10000; i++)
				clock_gettime(CLOCK_MONOTONIC, &now);
		else if (read(fd, bytes, sizeof(bytes)) < 0)
			return 1;
	}
	return 0;
}
