/* One rank while its calls become actions. After a refusal it goes on, for the profile's sake. */
#pragma once

#include "lib/base/error.h"
#include "trace/mpi/actions.h"
#include "trace/mpi/communicators.h"
#include "trace/mpi/datatypes.h"

/* The sizes of the buffers passed to a function. */
struct volume {
	int64_t send_bytes, receive_bytes;
};

#define UNKNOWN_VOLUME ((struct volume){ UNKNOWN_BYTES, UNKNOWN_BYTES })

struct rank {
	const struct mpi_abi *abi;
	struct memberships memberships;
	struct index type_sizes;
	struct index requests; /* by handle */
	size_t active_requests;
	struct actions actions;
	const struct call *call; /* the one in hand */
	struct volume volume; /* of that call */
	bool has_finalized;
	bool is_refused;
	struct error refusal; /* the first */
};

/* Says why the call in hand cannot be replayed. */
void rank_refuse(struct rank *rank, const char *cure, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

void rank_refuse_unread_arguments(struct rank *rank);

/* The communicator of the call in hand. NULL, and a refusal, if its members are unknown. */
const struct membership *rank_membership(struct rank *rank);

/* As unit_choose, and a refusal if there is none or `largest` is unknown. */
struct unit rank_unit(struct rank *rank, int64_t largest, int64_t bits);
