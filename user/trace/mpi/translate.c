#include "trace/mpi/translate.h"

#include <stdlib.h>

#include "lib/base/alloc.h"
#include "trace/mpi/collectives.h"
#include "trace/mpi/messages.h"

/* Only functions that were called are looked up: a library has hundreds, a job thousands of ranks.
 */
static struct signature *make_signatures(const struct recording *recording)
{
	struct signature *signatures =
		xcalloc(recording->summary.function_count + 1, sizeof(*signatures));

	for (size_t i = 0; i < recording->summary.function_count; i++)
		if (recording->functions[i].total.calls)
			signature_init(&signatures[i], recording->functions[i].name,
				       recording->summary.family);
	return signatures;
}

void translate_collect_members(const struct recording *recording, struct communicators *all)
{
	AUTO_FREE struct signature *signatures = make_signatures(recording);
	struct memberships own = { .all = all, .world_rank = (int)recording->summary.rank };
	struct span records = recording->records;
	struct call call;

	while (call_take(&records, signatures, recording->summary.function_count, &call))
		if (!call.record->result)
			memberships_follow(&own, &call);
	index_free(&own.by_handle, free);
}

static void follow_communicators(struct rank *rank)
{
	memberships_follow(&rank->memberships, rank->call);
}

static void init(struct rank *rank)
{
	follow_communicators(rank);
	rank->actions.compute = 0;
	action_write(&rank->actions, "init", NULL, 0);
}

static void finalize(struct rank *rank)
{
	if (rank->active_requests)
		rank_refuse(rank, "wait for every request", "%zu of its requests are still pending",
			    rank->active_requests);
	action_write(&rank->actions, "finalize", NULL, 0);
	rank->has_finalized = true;
}

static void refuse(struct rank *rank)
{
	rank_refuse(rank, NULL, "replay has no %s", rank->call->signature->function->refusal);
	rank->volume = UNKNOWN_VOLUME;
}

/* The program's own questions test what we took from its environment and worked out. */
static void check_rank_or_size(struct rank *rank)
{
	struct membership *own = memberships_find(&rank->memberships, rank->call);
	bool asks_rank = rank->call->signature->function->kind == KIND_COMM_RANK;
	int64_t answer, believed;

	if (!own || !call_item_number(rank->call, ANSWER, 0, &answer))
		return;
	believed = asks_rank ? own->rank : (int64_t)own->comm->size;
	if (answer != believed)
		rank_refuse(rank,
			    own->comm->parent ? "create the communicator without reordering" :
						"start the job with its library's mpirun, or srun",
			    "it gave %lld where %lld was expected", (long long)answer,
			    (long long)believed);
	else if (asks_rank)
		own->may_be_reordered = false;
}

static void follow_types(struct rank *rank)
{
	if (!datatypes_follow(&rank->type_sizes, rank->call))
		rank_refuse(rank, NULL, "it gave another size than the library's layout suggests");
}

static const struct handler {
	void (*take)(struct rank *rank);
	bool is_local; /* has no action, so any thread may call it, and it may fail */
} handlers[] = {
	[KIND_REFUSED] = { refuse, false },
	[KIND_INIT] = { init, false },
	[KIND_FINALIZE] = { finalize, false },
	[KIND_TRANSFER] = { messages_transfer, false },
	[KIND_BEGIN] = { messages_add_request, false },
	[KIND_PREPARE] = { messages_add_request, true },
	[KIND_START] = { messages_start, false },
	[KIND_COMPLETE] = { messages_complete, false },
	[KIND_FREE_REQUEST] = { messages_free_request, false },
	[KIND_COLLECTIVE] = { collectives_write, false },
	[KIND_NEW_COMM] = { follow_communicators, true },
	[KIND_FORGET_COMM] = { follow_communicators, true },
	[KIND_COMM_RANK] = { check_rank_or_size, true },
	[KIND_COMM_SIZE] = { check_rank_or_size, true },
	[KIND_NEW_TYPE] = { follow_types, true },
	[KIND_FORGET_TYPE] = { follow_types, true },
	[KIND_TYPE_SIZE] = { follow_types, true },
};

static void take_call(struct rank *rank, const struct call *call)
{
	enum function_kind kind = call->signature->function->kind;
	const struct mpi_record *record = call->record;

	rank->call = call;
	rank->volume = (struct volume){ 0 };
	if (record->flags & MPI_RECORD_OTHER_THREAD) {
		if (!handlers[kind].is_local)
			rank_refuse(rank, "communicate from the main thread only",
				    "a second thread called it, and replay has one for each rank");
	} else if (record->flags & MPI_RECORD_NO_COMPUTE) {
		rank_refuse(rank, "stop other users of the counters, or use --compute time",
			    "the rank's counter had stopped");
	} else {
		rank->actions.compute += record->compute;
	}
	if (!record->result || kind == KIND_REFUSED)
		handlers[kind].take(rank);
	else if (!handlers[kind].is_local)
		rank_refuse(rank, NULL, "it failed with error code %d", record->result);
}

static void set_volumes(struct recording *recording, struct volume volume)
{
	for (size_t i = 0; i < recording->summary.function_count; i++)
		recording->functions[i].volume = volume;
}

int translate_rank(struct recording *recording, struct communicators *all, int fd, int *write_errno,
		   struct error *refusal)
{
	const struct recording_summary *summary = &recording->summary;
	AUTO_FREE struct signature *signatures = make_signatures(recording);
	struct rank rank = { .abi = &mpi_abis[summary->family],
			     .memberships = { .all = all, .world_rank = (int)summary->rank },
			     .actions = { .fd = fd, .rank = (int)summary->rank } };
	struct span records = recording->records;
	struct call call;

	set_volumes(recording, (struct volume){ 0 });
	while (call_take(&records, signatures, summary->function_count, &call)) {
		struct volume *sum = &recording->functions[call.record->function].volume;

		take_call(&rank, &call);
		sum->send_bytes = bytes_add(sum->send_bytes, rank.volume.send_bytes);
		sum->receive_bytes = bytes_add(sum->receive_bytes, rank.volume.receive_bytes);
	}
	*write_errno = actions_finish(&rank.actions);
	messages_free(&rank);
	index_free(&rank.type_sizes, free);
	index_free(&rank.memberships.by_handle, free);
	*refusal = rank.refusal;
	if (records.length) {
		set_volumes(recording, UNKNOWN_VOLUME);
		return error_set(refusal, "trace the job again", "its recording is damaged");
	}
	if (!rank.is_refused && !rank.has_finalized)
		return error_set(refusal, NULL, "MPI_Finalize: the rank never came through it");
	return rank.is_refused ? -1 : 0;
}
