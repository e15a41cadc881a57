/*
 * mpi_late_rank SECONDS: rank 0 computes for so much CPU time and the others for a third of it,
 * then all meet in a barrier. Each prints its rank, its pid, and its CPU time in all and in
 * computing.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static double cpu_s(void)
{
	return (double)clock() / CLOCKS_PER_SEC;
}

int main(int argc, char **argv)
{
	double work_s = strtod(argv[1], NULL), start_s;
	int rank;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	work_s /= rank ? 3 : 1;
	for (start_s = cpu_s(); cpu_s() < start_s + work_s;)
		for (volatile int i = 0; i < 1000000; i++)
			continue;
	MPI_Barrier(MPI_COMM_WORLD);
	printf("%d %d %f %f\n", rank, getpid(), cpu_s(), work_s);
	return MPI_Finalize();
}
