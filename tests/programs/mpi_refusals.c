/* Uses of MPI that replay cannot express. For two ranks, unless a case says otherwise. */
#include <pthread.h>
#include <unistd.h>

#include "mpi_cases.h"

/* For three ranks. */
static void subgroup(void)
{
	MPI_Comm part;

	MPI_Comm_split(WORLD, rank / 2, 0, &part);
	MPI_Allreduce(out, in, 1, MPI_INT, MPI_SUM, part);
}

static void reversed_scan(void)
{
	MPI_Comm reversed;

	MPI_Comm_split(WORLD, 0, -rank, &reversed);
	MPI_Scan(out, in, 1, MPI_INT, MPI_SUM, reversed);
}

static void nonblocking(void)
{
	MPI_Request request;

	MPI_Ibarrier(WORLD, &request);
	MPI_Wait(&request, NO_STATUS);
}

static MPI_Comm circle(int reorder)
{
	MPI_Comm comm;

	MPI_Cart_create(WORLD, 1, (int[]){ 2 }, (int[]){ 1 }, reorder, &comm);
	return comm;
}

static void neighbour(void)
{
	MPI_Neighbor_allgather(out, 1, MPI_INT, in, 1, MPI_INT, circle(0));
}

static void reordered(void)
{
	MPI_Barrier(circle(1));
}

static void unknown_members(void)
{
	MPI_Comm node;

	MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
	MPI_Barrier(node);
}

static void intercommunicator(void)
{
	MPI_Comm bridge;

	MPI_Intercomm_create(MPI_COMM_SELF, 0, WORLD, peer, 0, &bridge);
	MPI_Comm_free(&bridge);
}

static void spawn(void)
{
	char program[4096] = "";
	MPI_Comm other;

	MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
	MPI_Comm_get_parent(&other);
	if (other == MPI_COMM_NULL &&
	    readlink("/proc/self/exe", program, sizeof(program) - 1) > 0 &&
	    MPI_Comm_spawn(program, (char *[]){ "spawn", NULL }, 1, MPI_INFO_NULL, 0, WORLD, &other,
			   MPI_ERRCODES_IGNORE))
		return;
	MPI_Comm_disconnect(&other);
}

static void one_sided(void)
{
	MPI_Win window;
	void *base;

	MPI_Win_allocate(8, 1, MPI_INFO_NULL, WORLD, &base, &window);
	MPI_Win_free(&window);
}

static void file(void)
{
	MPI_File data;

	MPI_File_open(WORLD, "data", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &data);
	MPI_File_write_at_all(data, rank, out, 1, MPI_CHAR, NO_STATUS);
	MPI_File_close(&data);
}

static void cancel(void)
{
	MPI_Request request;

	MPI_Irecv(in, 1, MPI_INT, peer, 0, WORLD, &request);
	MPI_Cancel(&request);
	MPI_Wait(&request, NO_STATUS);
}

static void unlisted(void)
{
	MPI_Message message;

	MPI_Send(out, 1, MPI_INT, peer, 0, WORLD);
	MPI_Mprobe(peer, 0, WORLD, &message, NO_STATUS);
	MPI_Mrecv(in, 1, MPI_INT, &message, NO_STATUS);
}

static void *barrier(void *unused)
{
	MPI_Barrier(WORLD);
	return NULL;
}

static void thread(void)
{
	pthread_t second;

	pthread_create(&second, NULL, barrier, NULL);
	pthread_join(second, NULL);
}

static void wildcard(void)
{
	MPI_Send(out, 1, MPI_INT, peer, 0, WORLD);
	MPI_Recv(in, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, NO_STATUS);
}

static void unknown_size(void)
{
	MPI_Datatype type;

	MPI_Type_create_darray(2, rank, 1, (int[]){ 10 }, (int[]){ MPI_DISTRIBUTE_BLOCK },
			       (int[]){ MPI_DISTRIBUTE_DFLT_DARG }, (int[]){ 2 }, MPI_ORDER_C,
			       MPI_CHAR, &type);
	MPI_Type_commit(&type);
	MPI_Bcast(in, 1, type, 0, WORLD);
	MPI_Type_free(&type);
}

static void odd_size(void)
{
	MPI_Datatype type;

	MPI_Type_contiguous(3, MPI_CHAR, &type);
	MPI_Type_commit(&type);
	MPI_Sendrecv(out, 1, type, peer, 0, in, 1000000001, type, peer, 0, WORLD, NO_STATUS);
	MPI_Type_free(&type);
}

static void long_array(void)
{
	static MPI_Request requests[20000];

	for (int i = 0; i < 20000; i++)
		requests[i] = MPI_REQUEST_NULL;
	MPI_Waitall(20000, requests, MPI_STATUSES_IGNORE);
}

static void failure(void)
{
	MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
	MPI_Send(out, 1, MPI_INT, 99, 0, WORLD);
}

static void buffered(void)
{
	static char room[1 << 18];

	MPI_Buffer_attach(room, sizeof(room));
	MPI_Bsend(out, 65536, MPI_CHAR, peer, 0, WORLD);
	MPI_Recv(in, 65536, MPI_CHAR, peer, 0, WORLD, NO_STATUS);
}

static void dropped(void)
{
	MPI_Request request;

	MPI_Isend(out, 65536, MPI_CHAR, peer, 0, WORLD, &request);
	MPI_Request_free(&request);
	MPI_Recv(in, 65536, MPI_CHAR, peer, 0, WORLD, NO_STATUS);
	MPI_Barrier(WORLD);
}

static void pending(void)
{
	MPI_Request request;

	MPI_Isend(out, 1, MPI_INT, peer, 0, WORLD, &request);
	MPI_Recv(in, 1, MPI_INT, peer, 0, WORLD, NO_STATUS);
}

static void unreceived(void)
{
	MPI_Send(out, 1, MPI_INT, peer, 0, WORLD);
	MPI_Barrier(WORLD);
}

/* Replay's wait takes the older send, which is received only after the barrier. */
static void deadlock(void)
{
	MPI_Request sends[2];

	MPI_Isend(out, 65536, MPI_CHAR, peer, 0, WORLD, &sends[0]);
	MPI_Isend(out, 1, MPI_CHAR, peer, 0, WORLD, &sends[1]);
	MPI_Wait(&sends[1], NO_STATUS);
	MPI_Barrier(WORLD);
	MPI_Recv(in, 65536, MPI_CHAR, peer, 0, WORLD, NO_STATUS);
	MPI_Recv(in, 1, MPI_CHAR, peer, 0, WORLD, NO_STATUS);
	MPI_Wait(&sends[0], NO_STATUS);
}

static void no_finalize(void)
{
	puts("came to its end");
	exit(0);
}

int main(int argc, char **argv)
{
	static const struct mpi_case cases[] = {
		CASE(subgroup),
		CASE(reversed_scan),
		CASE(nonblocking),
		CASE(neighbour),
		CASE(reordered),
		CASE(unknown_members),
		CASE(intercommunicator),
		CASE(spawn),
		CASE(one_sided),
		CASE(file),
		CASE(cancel),
		CASE(unlisted),
		CASE(thread),
		CASE(wildcard),
		CASE(unknown_size),
		CASE(odd_size),
		CASE(long_array),
		CASE(failure),
		CASE(buffered),
		CASE(dropped),
		CASE(pending),
		CASE(unreceived),
		CASE(deadlock),
		CASE(no_finalize),
		{ 0 },
	};

	return run_case(cases, argc, argv);
}
