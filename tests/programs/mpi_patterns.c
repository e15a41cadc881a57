/* Common patterns of communication, in calls that SimGrid can trace itself: mpi_patterns NAME */
#include <mpi.h>
#include <string.h>

#define RANKS_MAX 8
#define ITEMS 20000
#define WORLD MPI_COMM_WORLD

struct process {
	int rank, size;
	double out[ITEMS], in[4][ITEMS];
};

/* With messages on both sides of the size from which a send blocks. */
static void ring(struct process *self)
{
	int next = (self->rank + 1) % self->size, last = (self->rank + self->size - 1) % self->size;

	for (int lap = 0, count = 2; lap < 5; lap++, count *= 10) {
		if (self->rank == 0)
			MPI_Send(self->out, count, MPI_DOUBLE, next, lap, WORLD);
		MPI_Recv(self->in, count, MPI_DOUBLE, last, lap, WORLD, MPI_STATUS_IGNORE);
		if (self->rank != 0)
			MPI_Send(self->out, count, MPI_DOUBLE, next, lap, WORLD);
	}
}

/* On a torus of two columns. */
static void halo(struct process *self)
{
	int peers[] = { self->rank ^ 1, self->rank ^ 1, (self->rank + 2) % self->size,
			(self->rank + self->size - 2) % self->size };
	MPI_Request requests[8];

	for (int step = 0; step < 3; step++) {
		for (int side = 0; side < 4; side++)
			MPI_Irecv(self->in[side], side < 2 ? 16 : ITEMS, MPI_FLOAT, peers[side],
				  side ^ 1, WORLD, &requests[side]);
		for (int side = 0; side < 4; side++)
			MPI_Isend(self->out, side < 2 ? 16 : ITEMS, MPI_FLOAT, peers[side], side,
				  WORLD, &requests[4 + side]);
		MPI_Waitall(8, requests, MPI_STATUSES_IGNORE);
		MPI_Allreduce(self->out, self->in, 1, MPI_DOUBLE, MPI_SUM, WORLD);
	}
}

static void shift(struct process *self)
{
	int next = (self->rank + 1) % self->size, last = (self->rank + self->size - 1) % self->size;

	for (int count = 2; count <= ITEMS; count *= 10) {
		MPI_Sendrecv(self->out, count, MPI_DOUBLE, next, 1, self->in, count, MPI_DOUBLE,
			     last, 1, WORLD, MPI_STATUS_IGNORE);
		MPI_Sendrecv(self->out, count, MPI_DOUBLE, last, 2, self->in, count, MPI_DOUBLE,
			     next, 2, WORLD, MPI_STATUS_IGNORE);
	}
}

static void alltoallv(struct process *self)
{
	int sent[RANKS_MAX], received[RANKS_MAX], places[RANKS_MAX];

	for (int round = 1; round <= 2; round++) {
		for (int peer = 0; peer < self->size; peer++) {
			sent[peer] = round * (self->rank * 100 + peer * 7);
			places[peer] = peer * ITEMS / RANKS_MAX;
		}
		MPI_Alltoall(sent, 1, MPI_INT, received, 1, MPI_INT, WORLD);
		MPI_Alltoallv(self->out, sent, places, MPI_INT, self->in, received, places, MPI_INT,
			      WORLD);
		MPI_Barrier(WORLD);
	}
}

static void collectives(struct process *self)
{
	int counts[RANKS_MAX], places[RANKS_MAX], own = self->rank + 1;

	for (int peer = 0; peer < RANKS_MAX; peer++) {
		counts[peer] = peer + 1;
		places[peer] = peer * RANKS_MAX;
	}
	MPI_Bcast(self->in, 10, MPI_CHAR, 1, WORLD);
	MPI_Reduce(self->out, self->in, 11, MPI_INT, MPI_SUM, 2, WORLD);
	MPI_Scan(self->out, self->in, 12, MPI_FLOAT, MPI_SUM, WORLD);
	MPI_Exscan(self->out, self->in, 13, MPI_DOUBLE, MPI_SUM, WORLD);
	MPI_Gather(self->out, 14, MPI_INT, self->in, 14, MPI_INT, 1, WORLD);
	MPI_Scatter(self->out, 15, MPI_INT, self->in, 15, MPI_INT, 2, WORLD);
	MPI_Allgather(self->out, 16, MPI_INT, self->in, 16, MPI_INT, WORLD);
	MPI_Gatherv(self->out, own, MPI_INT, self->in, counts, places, MPI_INT, 1, WORLD);
	MPI_Scatterv(self->out, counts, places, MPI_INT, self->in, own, MPI_INT, 2, WORLD);
	MPI_Allgatherv(self->out, own, MPI_INT, self->in, counts, places, MPI_INT, WORLD);
	MPI_Reduce_scatter(self->out, self->in, counts, MPI_INT, MPI_SUM, WORLD);
}

static const struct {
	const char *name;
	void (*run)(struct process *self);
} patterns[] = {
	{ "ring", ring },
	{ "halo", halo },
	{ "shift", shift },
	{ "alltoallv", alltoallv },
	{ "collectives", collectives },
};

int main(int argc, char **argv)
{
	static struct process self;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(WORLD, &self.rank);
	MPI_Comm_size(WORLD, &self.size);
	for (int word = 1; word < argc; word++)
		for (size_t i = 0; i < sizeof(patterns) / sizeof(*patterns); i++)
			if (strcmp(argv[word], patterns[i].name) == 0)
				patterns[i].run(&self);
	return MPI_Finalize();
}
