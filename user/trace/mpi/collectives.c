#include "trace/mpi/collectives.h"

#include "lib/base/alloc.h"

/* The sending or receiving half of a call. */
struct side {
	enum role buffer, count, counts, type;
	enum share share;
};

struct exchange {
	struct rank *rank;
	const struct membership *own;
	int64_t root;
	struct side sides[2];
};

enum { SENT, RECEIVED };

static bool is_used(const struct exchange *exchange, int side)
{
	enum share share = exchange->sides[side].share;
	bool is_root = exchange->own->rank == exchange->root;

	if (share == SHARE_ONE_AT_ROOT || share == SHARE_EACH_AT_ROOT)
		return is_root;
	return share == SHARE_ONE_OFF_ROOT ? !is_root : share != SHARE_NONE;
}

static bool is_for_each(const struct side *side)
{
	return side->share == SHARE_EACH || side->share == SHARE_EACH_AT_ROOT;
}

/* MPI ignores the root's arguments elsewhere, and those of a buffer that is MPI_IN_PLACE. */
static bool has_valid_arguments(const struct exchange *exchange, int side)
{
	const struct call *call = exchange->rank->call;

	if (!call_has(call, RECV_TYPE))
		return side == SENT;
	return is_used(exchange, side) &&
	       call_pointer(call, exchange->sides[side].buffer) != exchange->rank->abi->in_place;
}

static int64_t argument_bytes(const struct exchange *exchange, const struct side *side, size_t peer)
{
	const struct call *call = exchange->rank->call;
	int64_t count = call_number(call, side->count, 0);

	if (call_has(call, side->counts) && !call_item_number(call, side->counts, peer, &count)) {
		rank_refuse_unread_arguments(exchange->rank);
		return UNKNOWN_BYTES;
	}
	return datatype_bytes(&exchange->rank->type_sizes, call, side->type, count);
}

/* What goes to or comes from one rank of the communicator. */
static int64_t peer_bytes(const struct exchange *exchange, int side, size_t peer)
{
	const struct side *wanted = &exchange->sides[side];

	if (has_valid_arguments(exchange, side))
		return argument_bytes(exchange, wanted, peer);
	if (!is_used(exchange, side) && call_has(exchange->rank->call, wanted->counts))
		return 0;
	return argument_bytes(exchange, &exchange->sides[!side],
			      is_for_each(wanted) ? peer : (size_t)exchange->own->rank);
}

/* Or-s each of its parts into `bits`. */
static int64_t buffer_bytes(const struct exchange *exchange, int side, int64_t *bits)
{
	size_t parts = is_for_each(&exchange->sides[side]) ? exchange->own->comm->size : 1;
	int64_t sum = 0;

	for (size_t i = 0; is_used(exchange, side) && i < parts; i++) {
		int64_t bytes = peer_bytes(exchange, side, i);

		sum = bytes_add(sum, bytes);
		*bits |= bytes;
	}
	return sum;
}

static void write_action(const struct exchange *exchange, const struct collective *collective,
			 const int64_t *sums, struct unit unit)
{
	const struct communicator *comm = exchange->own->comm;
	/* Each of the two sides may have a number for every rank. */
	AUTO_FREE int64_t *numbers =
		xreallocarray(NULL, strlen(collective->fields) + 2 * comm->size, sizeof(*numbers));
	size_t count = 0;

	for (const char *field = collective->fields; *field; field++) {
		if (*field == 's' || *field == 'r')
			numbers[count++] = peer_bytes(exchange, *field == 'r', 0) / unit.bytes;
		else if (*field == 'S' || *field == 'R')
			for (int world_rank = 0; (size_t)world_rank < comm->size; world_rank++)
				numbers[count++] =
					peer_bytes(exchange, *field == 'R',
						   (size_t)communicator_rank(comm, world_rank)) /
					unit.bytes;
		else if (*field == '+')
			numbers[count++] = sums[field[1] == 'R'] / unit.bytes;
		else if (*field == 'o')
			numbers[count++] = comm->members[exchange->root].world_rank;
		else
			numbers[count++] = *field == 't' ? unit.type : 0;
	}
	action_write(&exchange->rank->actions, collective->action, numbers, count);
}

static void check_group(const struct exchange *exchange, const struct collective *collective)
{
	const struct communicator *comm = exchange->own->comm;
	struct rank *rank = exchange->rank;
	size_t world_size = rank->memberships.all->world.size;

	if (comm->size != world_size)
		rank_refuse(rank, NULL, "replay has no collectives on %zu of %zu ranks", comm->size,
			    world_size);
	else if (collective->needs_world_order && !comm->is_in_world_order)
		rank_refuse(rank, NULL, "replay scans only in the order of MPI_COMM_WORLD");
	else if ((size_t)exchange->root >= comm->size)
		rank_refuse(rank, NULL, "its root is not in its communicator");
}

void collectives_write(struct rank *rank)
{
	const struct collective *collective = &rank->call->signature->function->collective;
	struct exchange exchange = {
		.rank = rank,
		.own = rank_membership(rank),
		.root = call_number(rank->call, ROOT, 0),
		.sides = { { BUFFER, COUNT, COUNTS, TYPE, collective->sent },
			   { RECV_BUFFER, RECV_COUNT, RECV_COUNTS, RECV_TYPE,
			     collective->received } },
	};
	int64_t sums[2], bits = 0, largest;
	struct unit unit;

	if (!exchange.own) {
		rank->volume = UNKNOWN_VOLUME;
		return;
	}
	sums[SENT] = buffer_bytes(&exchange, SENT, &bits);
	sums[RECEIVED] = buffer_bytes(&exchange, RECEIVED, &bits);
	rank->volume = (struct volume){ sums[SENT], sums[RECEIVED] };
	/* With one member nothing moves. */
	if (exchange.own->comm->size == 1)
		return;
	check_group(&exchange, collective);
	largest = sums[sums[RECEIVED] > sums[SENT]];
	unit = rank_unit(rank, bits < 0 ? UNKNOWN_BYTES : largest, bits);
	if (!rank->is_refused)
		write_action(&exchange, collective, sums, unit);
}
