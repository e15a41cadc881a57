#include "trace/mpi/rank.h"

#include "lib/base/format.h"

void rank_refuse(struct rank *rank, const char *cure, const char *format, ...)
{
	char cause[sizeof(rank->refusal.cause)];

	if (rank->is_refused)
		return;
	FORMAT_INTO(cause, format);
	rank->is_refused = true;
	error_format(&rank->refusal, cure, "MPI_%s: %s", rank->call->signature->name, cause);
}

void rank_refuse_unread_arguments(struct rank *rank)
{
	rank->volume = UNKNOWN_VOLUME;
	rank_refuse(rank, NULL, "its arrays are above %d KiB, or were not in memory",
		    MPI_COPIED_BYTES_MAX / 1024);
}

const struct membership *rank_membership(struct rank *rank)
{
	const struct membership *membership = memberships_find(&rank->memberships, rank->call);

	if (!membership)
		rank_refuse(rank, "make it with MPI_Comm_split, MPI_Comm_dup or MPI_Cart_create",
			    "the members of its communicator are unknown");
	else if (membership->may_be_reordered)
		rank_refuse(rank, "call MPI_Comm_rank on it first, or create it without reordering",
			    "the library may have reordered the ranks of its communicator");
	return membership;
}

struct unit rank_unit(struct rank *rank, int64_t largest, int64_t bits)
{
	struct unit unit = { .bytes = 1 };

	if (largest < 0)
		rank_refuse(rank, "call MPI_Type_size on the datatype before using it",
			    "the size of its data is unknown");
	else if (!unit_choose(largest, bits, &unit))
		rank_refuse(rank, NULL, "replay cannot count %lld bytes", (long long)largest);
	return unit;
}
