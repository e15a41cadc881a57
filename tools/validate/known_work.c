/*
 * known_work LOOP CPU SCALE: runs a loop on one CPU and prints what it did, as lines of "NAME
 * AMOUNT". At scale 1 a loop takes from half a second to a few.
 */
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define LINE_BYTES 64UL
#define NOPS 65536
#define TEXT_OF(number) #number
#define TEXT(number) TEXT_OF(number)

#ifdef __aarch64__
#define REPEAT "subs %0, %0, #1\n b.ne 1b"
#define WIDE_NOP "nop"
#define RANDOM_BRANCH "madd %1, %1, %2, %2\n tbnz %1, #63, 2f\n b 3f\n 2: b 3f\n 3:"
#define BRANCH_ROUND_INSTRUCTIONS 5
#else
#define REPEAT "dec %0\n jnz 1b"
#define WIDE_NOP "nopl 1(%%rax)"
#define RANDOM_BRANCH "imul %2, %1\n add %2, %1\n js 2f\n jmp 3f\n 2: jmp 3f\n 3:"
#define BRANCH_ROUND_INSTRUCTIONS 6
#endif

static double scale;

static unsigned long scaled(double amount)
{
	return (unsigned long)(amount * scale) + 1;
}

static volatile char *map(size_t bytes)
{
	void *memory =
		mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED) {
		perror("known_work: mmap");
		exit(EXIT_FAILURE);
	}
	return memory;
}

/* 256 KiB of code, which no L1I holds. */
static void code(void)
{
	unsigned long rounds = scaled(6e4);

	printf("instructions %lu\n", rounds * (NOPS + 2));
	__asm__ volatile("1: .rept " TEXT(NOPS) "\n" WIDE_NOP "\n .endr\n" REPEAT
			 : "+r"(rounds)
			 :
			 : "cc");
}

/* One branch in three is random, and both of its ways are equally long. */
static void branches(void)
{
	unsigned long rounds = scaled(2e8), random = 1;

	printf("instructions %lu\nbranches %lu\n", rounds * BRANCH_ROUND_INSTRUCTIONS, rounds * 3);
	__asm__ volatile("1: " RANDOM_BRANCH REPEAT
			 : "+r"(rounds), "+r"(random)
			 : "r"(6364136223846793005UL)
			 : "cc");
}

#ifdef __x86_64__
/* Adds zeros, and gives the number of operations. */
#define ADD(instruction, lanes)                                                      \
	({                                                                           \
		unsigned long left = scaled(2e8);                                    \
		__asm__ volatile("pxor %%xmm0, %%xmm0\n 1: " instruction "\n" REPEAT \
				 : "+r"(left)                                        \
				 :                                                   \
				 : "cc", "xmm0");                                    \
		scaled(2e8) * (lanes);                                               \
	})
/* Each width that the CPU has, so that each event of the group counts. */
#define ADD_ALL_WIDTHS(type, lanes)                                                          \
	(ADD("adds" type " %%xmm0, %%xmm0", 1) + ADD("addp" type " %%xmm0, %%xmm0", lanes) + \
	 (__builtin_cpu_supports("avx") ?                                                    \
		  ADD("vaddp" type " %%ymm0, %%ymm0, %%ymm0", 2UL * (lanes)) :               \
		  0) +                                                                       \
	 (__builtin_cpu_supports("avx512f") ?                                                \
		  ADD("vaddp" type " %%zmm0, %%zmm0, %%zmm0", 4UL * (lanes)) :               \
		  0))

static void doubles(void)
{
	printf("flops %lu\n", ADD_ALL_WIDTHS("d", 2));
}

static void singles(void)
{
	printf("flops %lu\n", ADD_ALL_WIDTHS("s", 4));
}
#endif

/* Reads each line once a pass. Line n is followed by line n * factor + 1. */
static void read_lines(size_t bytes, unsigned long passes, size_t factor)
{
	volatile char *buffer = map(bytes);
	size_t lines = bytes / LINE_BYTES, line = 0;

	memset((void *)buffer, 1, bytes);
	for (size_t i = 0; i < passes * lines; i++) {
		(void)buffer[line * LINE_BYTES];
		line = (line * factor + 1) & (lines - 1);
	}
	printf("bytes %lu\n", passes * bytes);
}

/* More than L1D holds and less than L2, in an order that no prefetcher follows. */
static void cache(void)
{
	read_lines(256UL << 10, scaled(1e5), 1664525);
}

static void memory(void)
{
	read_lines(2UL << 30, scaled(32), 1);
}

static void kernel(void)
{
	unsigned long faults = scaled(1e6), sleeps = scaled(2e4);
	size_t page = (size_t)getpagesize(), pages = 256;
	volatile char *buffer = map(pages * page);

	madvise((void *)buffer, pages * page, MADV_NOHUGEPAGE);
	for (unsigned long i = 0; i < faults; i++) {
		if (i % pages == 0)
			madvise((void *)buffer, pages * page, MADV_DONTNEED);
		buffer[i % pages * page] = 1;
	}
	for (unsigned long i = 0; i < sleeps; i++)
		usleep(10);
	printf("faults %lu\n", faults);
}

static const struct loop {
	const char *name;
	void (*run)(void);
} loops[] = {
	{ "code", code },
	{ "branches", branches },
	{ "cache", cache },
	{ "memory", memory },
	{ "kernel", kernel },
#ifdef __x86_64__
	{ "doubles", doubles },
	{ "singles", singles },
#endif
	{ 0 },
};

int main(int argc, char **argv)
{
	const struct loop *loop = loops;
	cpu_set_t cpus;

	while (argc == 4 && loop->name && strcmp(loop->name, argv[1]) != 0)
		loop++;
	if (argc != 4 || !loop->name) {
		fputs("usage: known_work LOOP CPU SCALE\n", stderr);
		return EXIT_FAILURE;
	}
	scale = strtod(argv[3], NULL);
	CPU_ZERO(&cpus);
	CPU_SET(strtoul(argv[2], NULL, 10), &cpus);
	if (sched_setaffinity(0, sizeof(cpus), &cpus) < 0) {
		perror("known_work: cannot move to that CPU");
		return EXIT_FAILURE;
	}
	/* Keeps other tasks off the CPU. Where that is not allowed, an idle node does as well. */
	sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ .sched_priority = 1 });
	loop->run();
	return EXIT_SUCCESS;
}
