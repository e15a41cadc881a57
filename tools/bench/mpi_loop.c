/* mpi_loop KIND CALLS: one rank prints the ns that each MPI call of a kind takes. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Probes run in the calling thread, so its CPU time has all their cost and no one else's. */
static double cpu_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

/* Each gives the number of calls that it made. */
static int exchange(MPI_Request *unmatched)
{
	MPI_Request request;
	int out = 0, in;

	MPI_Irecv(&in, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
	MPI_Send(&out, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
	return 3;
}

static int poll_in_vain(MPI_Request *unmatched)
{
	int done;

	MPI_Test(unmatched, &done, MPI_STATUS_IGNORE);
	return 1;
}

int main(int argc, char **argv)
{
	int (*turn)(MPI_Request *) = strcmp(argv[1], "poll") == 0 ? poll_in_vain : exchange;
	long calls = 0, wanted = strtol(argv[2], NULL, 10);
	MPI_Request unmatched;
	double start_ns;

	MPI_Init(&argc, &argv);
	MPI_Irecv(NULL, 0, MPI_INT, 0, 1, MPI_COMM_WORLD, &unmatched);
	start_ns = cpu_ns();
	while (calls < wanted)
		calls += turn(&unmatched);
	printf("%.1f\n", (cpu_ns() - start_ns) / (double)wanted);
	MPI_Send(NULL, 0, MPI_INT, 0, 1, MPI_COMM_WORLD);
	MPI_Wait(&unmatched, MPI_STATUS_IGNORE);
	return MPI_Finalize();
}
