/* mpi_loop KIND CALLS: one rank prints the ns that each MPI call of a kind takes. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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
	double start_s;

	MPI_Init(&argc, &argv);
	MPI_Irecv(NULL, 0, MPI_INT, 0, 1, MPI_COMM_WORLD, &unmatched);
	start_s = MPI_Wtime();
	while (calls < wanted)
		calls += turn(&unmatched);
	printf("%.1f\n", (MPI_Wtime() - start_s) * 1e9 / (double)wanted);
	MPI_Send(NULL, 0, MPI_INT, 0, 1, MPI_COMM_WORLD);
	MPI_Wait(&unmatched, MPI_STATUS_IGNORE);
	return MPI_Finalize();
}
