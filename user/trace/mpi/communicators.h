/*
 * Who is in which communicator. Replay has only the world, and no rank knows the others' colours
 * and keys, so all ranks' calls are read twice: to collect the members, and to use them.
 */
#pragma once

#include "lib/base/index.h"
#include "trace/mpi/call.h"

struct member {
	int world_rank;
	int key;
	int parent_rank;
};

struct communicator {
	struct communicator *next; /* in the order of creation */
	const struct communicator *parent;
	struct member *members; /* by rank, once settled */
	size_t size, capacity;
	size_t size_limit; /* a grid may leave ranks out */
	struct index rank_of; /* by world rank */
	bool is_in_world_order;
};

/* Of the whole job. */
struct communicators {
	struct communicator world, *last;
	struct index created; /* by parent, the number of the creation on it, and colour */
	struct index tags; /* by communicator and tag */
	bool is_settled;
};

/* A communicator as one rank has it. */
struct membership {
	const struct communicator *comm;
	int rank;
	uint64_t creations;
	bool may_be_reordered; /* until MPI_Comm_rank has shown that it is not */
};

/* One rank's handles. */
struct memberships {
	struct communicators *all;
	int world_rank;
	struct index by_handle;
};

void communicators_init(struct communicators *all, size_t world_size);
/* Between the two readings. */
void communicators_settle(struct communicators *all);
void communicators_free(struct communicators *all);

/* -1 for a rank that is no member. */
int communicator_rank(const struct communicator *comm, int world_rank);

/* A tag that no other communicator's messages have. */
int communicators_tag(struct communicators *all, const struct communicator *comm, int tag);

/* Takes MPI_Init, and the calls that make and free communicators. */
void memberships_follow(struct memberships *own, const struct call *call);

/* That of the call's communicator; NULL if its members are unknown. */
struct membership *memberships_find(const struct memberships *own, const struct call *call);
