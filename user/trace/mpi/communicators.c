#include "trace/mpi/communicators.h"

#include <stdlib.h>

#include "lib/base/alloc.h"

/* Tags of the world below it stay as they are. */
#define FIRST_RENAMED_TAG 2000000000

/* MPI_COMM_SELF is the world split by rank, before all that the program does. */
#define SELF_CREATION UINT64_MAX

static void add_member(struct communicator *comm, int world_rank, int key)
{
	*ARRAY_APPEND(comm->members, comm->size, comm->capacity) =
		(struct member){ .world_rank = world_rank, .key = key };
}

void communicators_init(struct communicators *all, size_t world_size)
{
	*all = (struct communicators){ .world.size_limit = SIZE_MAX, .last = &all->world };
	for (int rank = 0; (size_t)rank < world_size; rank++)
		add_member(&all->world, rank, rank);
}

int communicator_rank(const struct communicator *comm, int world_rank)
{
	const int *rank = index_find(&comm->rank_of, KEY_OF((uint64_t)world_rank));

	return rank ? *rank : -1;
}

static int compare_members(const void *a, const void *b)
{
	const struct member *first = a, *second = b;

	if (first->key != second->key)
		return first->key < second->key ? -1 : 1;
	return first->parent_rank - second->parent_rank;
}

static void settle(struct communicator *comm)
{
	for (size_t i = 0; comm->parent && i < comm->size; i++)
		comm->members[i].parent_rank =
			communicator_rank(comm->parent, comm->members[i].world_rank);
	qsort(comm->members, comm->size, sizeof(*comm->members), compare_members);
	if (comm->size > comm->size_limit)
		comm->size = comm->size_limit;
	comm->is_in_world_order = true;
	for (int rank = 0; (size_t)rank < comm->size; rank++) {
		int world_rank = comm->members[rank].world_rank;

		*(int *)index_item(&comm->rank_of, KEY_OF((uint64_t)world_rank), sizeof(int)) =
			rank;
		comm->is_in_world_order &= world_rank == rank;
	}
}

void communicators_settle(struct communicators *all)
{
	all->is_settled = true;
	for (struct communicator *comm = &all->world; comm; comm = comm->next)
		settle(comm);
}

void communicators_free(struct communicators *all)
{
	for (struct communicator *comm = &all->world; comm; comm = comm->next) {
		free(comm->members);
		index_free(&comm->rank_of, free);
	}
	index_free(&all->created, free);
	index_free(&all->tags, free);
}

int communicators_tag(struct communicators *all, const struct communicator *comm, int tag)
{
	int *renamed;

	if (comm == &all->world && tag < FIRST_RENAMED_TAG)
		return tag;
	renamed = index_item(&all->tags, KEY_OF((uintptr_t)comm, (uint64_t)tag), sizeof(int));
	if (!*renamed)
		*renamed = FIRST_RENAMED_TAG + (int)all->tags.count - 1;
	return *renamed;
}

static struct communicator *join(struct memberships *own, const struct communicator *parent,
				 uint64_t creation, int64_t colour, int key)
{
	struct communicators *all = own->all;
	struct communicator *comm =
		index_item(&all->created, KEY_OF((uintptr_t)parent, creation, (uint64_t)colour),
			   sizeof(*comm));

	if (!comm->parent) {
		comm->parent = parent;
		comm->size_limit = SIZE_MAX;
		all->last = all->last->next = comm;
	}
	if (!all->is_settled)
		add_member(comm, own->world_rank, key);
	return comm;
}

static void bind(struct memberships *own, uint64_t handle, const struct communicator *comm,
		 bool may_be_reordered)
{
	struct membership *membership =
		index_item(&own->by_handle, KEY_OF(handle), sizeof(*membership));

	*membership = (struct membership){ .comm = comm,
					   .rank = communicator_rank(comm, own->world_rank),
					   .may_be_reordered = may_be_reordered };
}

static void bind_predefined(struct memberships *own, const struct call *call)
{
	uint64_t world = MPICH_COMM_WORLD, self = MPICH_COMM_SELF;

	call_item_handle(call, WORLD_HANDLE, 0, &world);
	call_item_handle(call, SELF_HANDLE, 0, &self);
	bind(own, world, &own->all->world, false);
	bind(own, self, join(own, &own->all->world, SELF_CREATION, own->world_rank, 0), false);
}

static bool read_size_limit(const struct call *call, size_t *limit)
{
	int64_t length;

	*limit = call_has(call, DIMENSIONS) ? 1 : SIZE_MAX;
	for (int64_t i = 0; i < call_number(call, LENGTH, 0); i++) {
		if (!call_item_number(call, DIMENSIONS, (size_t)i, &length))
			return false;
		*limit *= (size_t)length;
	}
	return true;
}

static void create(struct memberships *own, const struct call *call)
{
	struct membership *parent = memberships_find(own, call);
	struct communicator *comm;
	uint64_t handle;

	if (!parent)
		return;
	comm = join(own, parent->comm, parent->creations++, call_number(call, COLOUR, 0),
		    (int)call_number(call, KEY, 0));
	if (read_size_limit(call, &comm->size_limit) &&
	    call_item_handle(call, NEW_HANDLE, 0, &handle))
		bind(own, handle, comm, parent->may_be_reordered || call_number(call, REORDER, 0));
}

void memberships_follow(struct memberships *own, const struct call *call)
{
	enum function_kind kind = call->signature->function->kind;
	uint64_t handle;

	if (kind == KIND_INIT)
		bind_predefined(own, call);
	else if (kind == KIND_NEW_COMM)
		create(own, call);
	else if (kind == KIND_FORGET_COMM && call_affected_handle(call, &handle))
		free(index_remove(&own->by_handle, KEY_OF(handle)));
}

struct membership *memberships_find(const struct memberships *own, const struct call *call)
{
	struct membership *membership =
		index_find(&own->by_handle, KEY_OF(call_handle(call, COMM)));

	return membership && (membership->rank >= 0 || !own->all->is_settled) ? membership : NULL;
}
