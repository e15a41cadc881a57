/*
 * Ranks that work for the seconds of CPU time in their arguments, one each, and then stay in MPI
 * until the round's first rank has had ROUND_S. Each prints its PID, and its CPU time at work and
 * in all.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define ROUNDS 2
#define ROUND_S 2.0

static double cpu_s(void)
{
	return (double)clock() / CLOCKS_PER_SEC;
}

int main(int argc, char **argv)
{
	double work_s = 0;
	int rank;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	for (int round = 0; round < ROUNDS; round++) {
		double start_s = cpu_s();

		while (cpu_s() < start_s + strtod(argv[1 + rank], NULL))
			for (volatile int i = 0; i < 1000000; i++)
				;
		work_s += cpu_s() - start_s;
		for (int goes_on = 1; goes_on;) {
			for (int i = 0; i < 1000; i++)
				MPI_Barrier(MPI_COMM_WORLD);
			goes_on = cpu_s() < start_s + ROUND_S;
			MPI_Bcast(&goes_on, 1, MPI_INT, 0, MPI_COMM_WORLD);
		}
	}
	printf("%d %f %f\n", getpid(), work_s, cpu_s());
	return MPI_Finalize();
}
