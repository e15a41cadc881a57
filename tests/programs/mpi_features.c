/* Uses of MPI that a trace must rewrite. For two ranks, unless a case says otherwise. */
#include <time.h>
#include <unistd.h>

#include "mpi_cases.h"

/* Rank 0 receives two messages, tagged from `tag` on, in each way to complete a request. */
static void post_two(int tag, MPI_Request *requests)
{
	requests[0] = MPI_REQUEST_NULL;
	MPI_Irecv(in, 8, MPI_CHAR, MPI_ANY_SOURCE, tag, WORLD, &requests[1]);
	MPI_Irecv(in + 8, 8, MPI_CHAR, 1, MPI_ANY_TAG, WORLD, &requests[2]);
}

static void completions(void)
{
	int done, count, indices[3];
	MPI_Request requests[3];
	MPI_Status statuses[3];

	for (int tag = 0; rank == 1 && tag < 15; tag++) {
		usleep(2000);
		MPI_Send(out, 8, MPI_CHAR, 0, tag, WORLD);
	}
	if (rank == 1)
		return;
	post_two(0, requests);
	MPI_Waitall(3, requests, statuses);
	post_two(2, requests);
	MPI_Wait(&requests[2], statuses);
	for (done = 0; !done;)
		MPI_Test(&requests[1], &done, statuses);
	post_two(4, requests);
	for (int i = 0; i < 3; i++)
		MPI_Waitany(3, requests, indices, statuses);
	post_two(6, requests);
	for (count = 0; count != MPI_UNDEFINED;)
		MPI_Waitsome(3, requests, &count, indices, statuses);
	post_two(8, requests);
	for (count = 0; count != MPI_UNDEFINED;)
		MPI_Testsome(3, requests, &count, indices, statuses);
	post_two(10, requests);
	for (done = 0; !done;)
		MPI_Testall(3, requests, &done, statuses);
	post_two(12, requests);
	for (done = 0; !done || indices[0] != MPI_UNDEFINED;)
		MPI_Testany(3, requests, indices, &done, statuses);
	MPI_Probe(1, 14, WORLD, statuses);
	MPI_Recv(in, 8, MPI_CHAR, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, statuses);
}

static void requests(void)
{
	MPI_Request both[2], nothing;

	MPI_Recv_init(in, 4, MPI_INT, peer, 1, WORLD, &both[0]);
	MPI_Send_init(out, 4, MPI_INT, peer, 1, WORLD, &both[1]);
	for (int i = 0; i < 2; i++) {
		MPI_Startall(2, both);
		MPI_Waitall(2, both, MPI_STATUSES_IGNORE);
	}
	MPI_Wait(&both[0], NO_STATUS);
	MPI_Request_free(&both[0]);
	MPI_Request_free(&both[1]);
	MPI_Isend(out, 4, MPI_INT, MPI_PROC_NULL, 2, WORLD, &nothing);
	MPI_Isend(out, 5, MPI_INT, peer, 3, WORLD, &both[0]);
	MPI_Wait(&nothing, NO_STATUS);
	MPI_Request_free(&both[0]);
	MPI_Recv(in, 5, MPI_INT, peer, 3, WORLD, NO_STATUS);
	MPI_Sendrecv_replace(in, 6, MPI_INT, peer, 4 + rank, peer, 4 + peer, WORLD, NO_STATUS);
	MPI_Sendrecv(out, 7, MPI_INT, rank ? MPI_PROC_NULL : 1, 6, in, 4, MPI_DOUBLE,
		     rank ? 0 : MPI_PROC_NULL, 6, WORLD, NO_STATUS);
}

/* Freeing it lets the next type have the same handle. */
static void broadcast_two(MPI_Datatype *type)
{
	MPI_Type_commit(type);
	MPI_Bcast(in, 2, *type, 0, WORLD);
	MPI_Type_free(type);
}

static void datatypes(void)
{
	int lengths[] = { 2, 3 }, places[] = { 0, 10 }, whole[] = { 10, 20 }, bytes;
	MPI_Datatype type, inner, members[] = { MPI_CHAR, MPI_DOUBLE };
	MPI_Aint offsets[] = { 0, 64 };

	MPI_Bcast(in, 2, MPI_DOUBLE_INT, 0, WORLD);
	MPI_Type_contiguous(5, MPI_SHORT, &type);
	broadcast_two(&type);
	MPI_Type_vector(3, 2, 9, MPI_DOUBLE, &inner);
	MPI_Type_create_resized(inner, 0, 400, &type);
	MPI_Type_free(&inner);
	broadcast_two(&type);
	MPI_Type_indexed(2, lengths, places, MPI_INT, &type);
	broadcast_two(&type);
	MPI_Type_create_indexed_block(2, 7, places, MPI_INT, &type);
	broadcast_two(&type);
	MPI_Type_create_struct(2, lengths, offsets, members, &type);
	broadcast_two(&type);
	MPI_Type_create_subarray(2, whole, lengths, places, MPI_ORDER_C, MPI_LONG, &type);
	broadcast_two(&type);
	MPI_Type_create_darray(2, rank, 1, whole, (int[]){ MPI_DISTRIBUTE_BLOCK },
			       (int[]){ MPI_DISTRIBUTE_DFLT_DARG }, lengths, MPI_ORDER_C, MPI_CHAR,
			       &type);
	MPI_Type_size(type, &bytes);
	broadcast_two(&type);
}

/* Every argument that MPI ignores is nonsense. */
static void in_place(void)
{
	int counts[] = { 3, 5 }, places[] = { 0, 10 }, even[] = { 2, 2 };
	MPI_Datatype none = MPI_DATATYPE_NULL;

	if (rank == 1) {
		MPI_Gatherv(MPI_IN_PLACE, 99, none, in, counts, places, MPI_INT, 1, WORLD);
		MPI_Scatter(out, 4, MPI_INT, MPI_IN_PLACE, 99, none, 1, WORLD);
	} else {
		MPI_Gatherv(out, 3, MPI_INT, NULL, NULL, NULL, none, 1, WORLD);
		MPI_Scatter(NULL, 99, none, in, 4, MPI_INT, 1, WORLD);
	}
	MPI_Allgather(MPI_IN_PLACE, 99, none, in, 6, MPI_INT, WORLD);
	MPI_Alltoallv(MPI_IN_PLACE, NULL, NULL, none, in, even, places, MPI_INT, WORLD);
	MPI_Reduce_scatter_block(MPI_IN_PLACE, in, 7, MPI_INT, MPI_SUM, WORLD);
}

/* For four ranks. */
static void communicators(void)
{
	int counts[] = { 1, 2, 3, 4 }, places[] = { 0, 4, 8, 12 }, length = 3, open = 0, own;
	MPI_Comm reversed, half, line;

	MPI_Comm_split(WORLD, 0, -rank, &reversed);
	MPI_Gatherv(out, 4 - rank, MPI_CHAR, in, counts, places, MPI_CHAR, 0, reversed);
	MPI_Comm_split(reversed, rank % 2, 0, &half);
	if (rank >= 2)
		MPI_Send(out, 1, MPI_CHAR, 1, 5, half);
	else
		MPI_Recv(in, 1, MPI_CHAR, 0, 5, half, NO_STATUS);
	MPI_Comm_free(&half);
	MPI_Barrier(MPI_COMM_SELF);
	MPI_Cart_create(WORLD, 1, &length, &open, 1, &line);
	if (line == MPI_COMM_NULL)
		return;
	MPI_Comm_rank(line, &own);
	MPI_Comm_size(line, &length);
	if (own == 0)
		MPI_Ssend(out, 2, MPI_CHAR, 2, 5, line);
	else if (own == 2)
		MPI_Recv(in, 2, MPI_CHAR, 0, 5, line, NO_STATUS);
}

/* A receive may be far larger than its message. */
static void large(void)
{
#if MPI_VERSION >= 4
	if (rank == 0)
		MPI_Send_c(out, 3, MPI_INT, 1, 0, WORLD);
	else
		MPI_Recv_c(in, 3000000000, MPI_CHAR, 0, 0, WORLD, NO_STATUS);
#else
	if (rank == 0)
		MPI_Send(out, 3, MPI_INT, 1, 0, WORLD);
	else
		MPI_Recv(in, 750000000, MPI_INT, 0, 0, WORLD, NO_STATUS);
#endif
}

static long long cpu_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

/* Rank 0 spins in MPI while rank 1 works for 100 ms and sleeps. */
static void compute(void)
{
	MPI_Barrier(WORLD);
	for (long long end_ns = cpu_ns() + 100000000; rank == 1 && cpu_ns() < end_ns;)
		continue;
	if (rank == 1)
		usleep(500000);
	MPI_Barrier(WORLD);
}

/* Makes the file "ready", waits for the file "go", and then makes many calls. */
static void gated(void)
{
	MPI_Barrier(WORLD);
	fclose(fopen("ready", "w"));
	while (access("go", F_OK) != 0)
		usleep(1000);
	for (int i = 0; i < 20000; i++)
		MPI_Send(out, 1, MPI_CHAR, MPI_PROC_NULL, 0, WORLD);
	MPI_Barrier(WORLD);
	fclose(fopen("done", "w"));
}

int main(int argc, char **argv)
{
	static const struct mpi_case cases[] = {
		CASE(completions), CASE(requests),	CASE(datatypes),
		CASE(in_place),	   CASE(communicators), CASE(large),
		CASE(compute),	   CASE(gated),		{ 0 },
	};

	return run_case(cases, argc, argv);
}
