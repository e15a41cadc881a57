/* loop INSTRUCTIONS: runs that many instructions in user mode, and a few thousand to start. */
#include <stdlib.h>

int main(int argc, char **argv)
{
	unsigned long rounds = argc == 2 ? strtoul(argv[1], NULL, 10) / 2 : 0;

	if (!rounds)
		return EXIT_FAILURE;
#ifdef __aarch64__
	__asm__ volatile("1: subs %0, %0, #1\n b.ne 1b" : "+r"(rounds) : : "cc");
#else
	__asm__ volatile("1: dec %0\n jnz 1b" : "+r"(rounds) : : "cc");
#endif
	return EXIT_SUCCESS;
}
