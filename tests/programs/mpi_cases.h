/* The frame of an MPI program that runs the case which its first argument names. */
#pragma once

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD
#define NO_STATUS MPI_STATUS_IGNORE
#define CASE(function)              \
	{                           \
#function, function \
	}

struct mpi_case {
	const char *name;
	void (*run)(void);
};

static int rank, peer;
static char out[1 << 20], in[1 << 20];

static int run_case(const struct mpi_case *cases, int argc, char **argv)
{
	int provided;

	MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &provided);
	MPI_Comm_rank(WORLD, &rank);
	peer = rank ^ 1;
	while (cases->name && strcmp(cases->name, argv[1]) != 0)
		cases++;
	if (!cases->name)
		abort();
	cases->run();
	MPI_Finalize();
	printf("rank %d came to its end\n", rank);
	return 0;
}
