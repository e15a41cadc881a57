/* touch_pages COUNT: takes that many page faults. */
#include <stdlib.h>
#include <sys/mman.h>

int main(int argc, char **argv)
{
	volatile char *page = mmap(NULL, 1, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (argc != 2 || page == MAP_FAILED)
		return EXIT_FAILURE;
	for (long left = strtol(argv[1], NULL, 10); left > 0; left--) {
		*page = 1;
		madvise((void *)page, 1, MADV_DONTNEED);
	}
	return EXIT_SUCCESS;
}
