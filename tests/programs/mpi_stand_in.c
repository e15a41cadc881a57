/*
 * One rank with a few empty MPI functions of its own, for guests, which have no MPI. It has MPICH's
 * ABI; with -DMOVED_SIZE, Open MPI's symbols but another layout; with -DFOREIGN, neither.
 */
#include <stdio.h>
#include <stdlib.h>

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

#ifdef PADDED
__asm__(".pushsection .text; .type PMPI_Barrier, @function; PMPI_Barrier: .byte 0x2e; nop; ret;"
	".popsection");
#endif

#ifdef WITH_START
STAND_IN(PMPI_Send_init, void *out, int count, int type, int dest, int tag, int comm, int *request)
STAND_IN(PMPI_Recv, void *in, int count, int type, int source, int tag, int comm, void *status)

#ifdef __aarch64__
/* With an instruction moved out of it, as the linker does for erratum 843419. */
int PMPI_Wait(int *request, void *status);
__asm__(".pushsection .text; .type PMPI_Wait, %function; PMPI_Wait: nop; b 2f; 1: ret;"
	".size PMPI_Wait, . - PMPI_Wait; 2: mov w0, #0; b 1b; .popsection");
#else
STAND_IN(PMPI_Wait, int *request, void *status)
#endif

extern const char __executable_start[], etext[]; /* NOLINT(bugprone-reserved-identifier) */

/* An exception gets past a return address only if that leads to the caller's code. */
static int start_in_transport(void)
{
	const char *caller = __builtin_return_address(0);

	if (caller < __executable_start || caller >= etext)
		abort();
	return 0;
}

static int (*volatile transport)(void) = start_in_transport;

/* As in Open MPI, it ends with a jump through a pointer. */
int PMPI_Start(int *request);
__attribute__((weak)) int PMPI_Start(int *request)
{
	return request ? transport() : 1;
}

static void send_persistently(void)
{
	int request = 1;

	PMPI_Send_init(NULL, 1, INT, 0, 8, WORLD, &request);
	PMPI_Start(&request);
	PMPI_Recv(NULL, 1, INT, 0, 8, WORLD, (void *)1);
	PMPI_Wait(&request, (void *)1);
}
#endif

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
#ifdef WITH_START
	send_persistently();
#endif
	PMPI_Finalize();
	puts("came to its end");
	return 0;
}
