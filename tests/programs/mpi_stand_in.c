/*
 * One rank with a few empty MPI functions of its own, for guests, which have no MPI. It has MPICH's
 * ABI; with -DMOVED_SIZE, Open MPI's symbols but another layout; with -DFOREIGN, neither.
 */
#include <stdio.h>

#define WORLD 0x44000000
#define INT 0x4c000405
/* Weak, so that the compiler keeps every call and argument. */
#define STAND_IN(name, ...)                         \
	int name(__VA_ARGS__);                      \
	__attribute__((weak)) int name(__VA_ARGS__) \
	{                                           \
		return 0;                           \
	}

#if defined(MOVED_SIZE)
void *ompi_mpi_comm_world_addr = "", *ompi_mpi_comm_self_addr = "";
long ompi_mpi_char[8] = { [4] = 1 }, ompi_mpi_short[8] = { [4] = 2 };
long ompi_mpi_int[8] = { [4] = 4 }, ompi_mpi_double[8] = { [4] = 8 };
#elif !defined(FOREIGN)
STAND_IN(MPIR_Dup_fn, void)
#endif

STAND_IN(PMPI_Init, int *argc, char ***argv)
STAND_IN(PMPI_Finalize, void)
STAND_IN(PMPI_Sendrecv, void *out, int count, int type, int dest, int tag, void *in, int recv_count,
	 int recv_type, int source, int recv_tag, int comm, void *status)

/* Two instructions a turn on arm64. */
static void work(unsigned long turns)
{
#ifdef __aarch64__
	__asm__ volatile("1: subs %0, %0, #1\n bne 1b" : "+r"(turns) : : "cc");
#else
	while (turns--)
		__asm__ volatile("");
#endif
}

int main(int argc, char **argv)
{
	PMPI_Init(&argc, &argv);
	work(1000000);
	PMPI_Sendrecv(NULL, 3, INT, 0, 7, NULL, 5, INT, 0, 7, WORLD, (void *)1);
	work(3000000);
	PMPI_Finalize();
	puts("came to its end");
	return 0;
}
