// One rank whose error handler throws. With an argument, such as "start", that call fails.
#define OMPI_SKIP_MPICXX
#define MPICH_SKIP_MPICXX
#include <cstdio>
#include <cstring>
#include <mpi.h>

static void on_error(MPI_Comm *, int *code, ...)
{
	throw *code;
}

int main(int argc, char **argv)
{
	MPI_Errhandler handler;
	MPI_Request request = MPI_REQUEST_NULL;
	int data[2] = {};

	MPI_Init(&argc, &argv);
	MPI_Comm_create_errhandler(on_error, &handler);
	MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
	try {
		if (argc > 1 && std::strcmp(argv[1], "start") == 0)
			MPI_Start(&request);
		else if (argc > 1 && std::strcmp(argv[1], "win_lock") == 0)
			MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, MPI_WIN_NULL);
		else if (argc > 1)
			MPI_Send(data, 1, MPI_INT, 99, 0, MPI_COMM_WORLD);
	} catch (int) {
	}
	MPI_Sendrecv_replace(data, 2, MPI_INT, 0, 1, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	MPI_Send_init(data, 1, MPI_INT, 0, 2, MPI_COMM_WORLD, &request);
	MPI_Start(&request);
	MPI_Recv(data + 1, 1, MPI_INT, 0, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
	MPI_Request_free(&request);
	MPI_Finalize();
	std::puts("came to its end");
}
