#include "trace/mpi/messages.h"

#include <stdlib.h>

#include "lib/base/alloc.h"

/* One end of a message, in its communicator's terms. */
struct message {
	const struct communicator *comm; /* NULL if nothing is written, as for MPI_PROC_NULL */
	bool is_receive;
	int peer, tag;
	int64_t bytes;
	struct unit unit;
};

struct request {
	struct request *next;
	struct message message;
	bool is_persistent, is_active;
	size_t gap; /* of a wildcard receive */
};

/* Small sends that end at once all have the same handle, so a handle has a queue. */
struct request_queue {
	struct request *first, *last;
};

static struct message read_message(struct rank *rank, bool is_receive)
{
	const struct call *call = rank->call;
	bool has_own_buffer = is_receive && call_has(call, RECV_COUNT);
	const struct membership *membership;
	struct message message = {
		.is_receive = is_receive,
		.peer = (int)call_number(call, is_receive ? SOURCE : DEST, rank->abi->proc_null),
		.tag = (int)call_number(call, is_receive ? RECV_TAG : TAG, 0),
	};

	if (message.peer == rank->abi->proc_null)
		return message;
	message.bytes = datatype_bytes(&rank->type_sizes, call, has_own_buffer ? RECV_TYPE : TYPE,
				       call_number(call, has_own_buffer ? RECV_COUNT : COUNT, 0));
	message.unit = rank_unit(rank, message.bytes, message.bytes);
	if (call->signature->function->is_buffered && message.bytes >= REPLAY_BLOCKING_BYTES)
		rank_refuse(rank, NULL, "replay buffers no send of %d bytes or more",
			    REPLAY_BLOCKING_BYTES);
	membership = rank_membership(rank);
	message.comm = membership ? membership->comm : NULL;
	return message;
}

static void add_volume(struct rank *rank, const struct message *message)
{
	int64_t *bytes = message->is_receive ? &rank->volume.receive_bytes :
					       &rank->volume.send_bytes;

	*bytes = bytes_add(*bytes, message->bytes);
}

static bool is_wildcard(const struct rank *rank, const struct message *message)
{
	return message->comm && (message->peer == rank->abi->any_source || message->tag == ANY_TAG);
}

/* Replay could match a wildcard with another message than the job did. */
static void resolve_wildcard(struct rank *rank, struct message *message, size_t status_index)
{
	const char *status = call_item(rank->call, STATUSES, status_index);

	if (!is_wildcard(rank, message))
		return;
	if (!status) {
		rank_refuse(
			rank, "pass a status in place of MPI_STATUS_IGNORE",
			"no status tells what a receive with MPI_ANY_SOURCE or MPI_ANY_TAG got");
		message->comm = NULL;
		return;
	}
	memcpy(&message->peer, status + rank->abi->status_source_offset, sizeof(int));
	memcpy(&message->tag, status + rank->abi->status_tag_offset, sizeof(int));
}

#define MESSAGE_FIELDS 4

/* Peer, tag, count and type, in the world's terms. False if there is nothing to write. */
static bool to_fields(struct rank *rank, const struct message *message, int64_t *fields)
{
	if (!message->comm)
		return false;
	if ((size_t)message->peer >= message->comm->size || message->tag < 0) {
		rank_refuse(rank, NULL, "rank %d or tag %d is not one of its communicator",
			    message->peer, message->tag);
		return false;
	}
	fields[0] = message->comm->members[message->peer].world_rank;
	fields[1] = communicators_tag(rank->memberships.all, message->comm, message->tag);
	fields[2] = message->bytes / message->unit.bytes;
	fields[3] = message->unit.type;
	return true;
}

static void write_message(struct rank *rank, const char *action, const struct message *message)
{
	int64_t fields[MESSAGE_FIELDS];

	if (to_fields(rank, message, fields))
		action_write(&rank->actions, action, fields, MESSAGE_FIELDS);
}

/* Always one wait for one request: replay's waitall takes all that are pending. */
static void write_wait(struct rank *rank, const struct message *message)
{
	int64_t fields[MESSAGE_FIELDS], wait[3];

	if (!to_fields(rank, message, fields))
		return;
	wait[message->is_receive] = rank->memberships.world_rank;
	wait[!message->is_receive] = fields[0];
	wait[2] = fields[1];
	action_write(&rank->actions, "wait", wait, ARRAY_SIZE(wait));
}

void messages_transfer(struct rank *rank)
{
	struct message sent = read_message(rank, false), received = read_message(rank, true);

	add_volume(rank, &sent);
	add_volume(rank, &received);
	resolve_wildcard(rank, &received, 0);
	if (!sent.comm || !received.comm) {
		write_message(rank, "send", &sent);
		write_message(rank, "recv", &received);
		return;
	}
	/* Replay's sendRecv has no tags. */
	write_message(rank, "isend", &sent);
	write_message(rank, "irecv", &received);
	write_wait(rank, &sent);
	write_wait(rank, &received);
}

static void activate(struct rank *rank, struct request *request)
{
	const struct message *message = &request->message;

	request->is_active = true;
	rank->active_requests += message->comm != NULL;
	add_volume(rank, message);
	if (is_wildcard(rank, message))
		request->gap = actions_leave_gap(&rank->actions);
	else
		write_message(rank, message->is_receive ? "irecv" : "isend", message);
}

void messages_add_request(struct rank *rank)
{
	struct request_queue *queue;
	struct request *request;
	uint64_t handle;

	if (!call_item_handle(rank->call, NEW_HANDLE, 0, &handle)) {
		rank_refuse_unread_arguments(rank);
		return;
	}
	request = xcalloc(1, sizeof(*request));
	request->message = read_message(rank, call_has(rank->call, SOURCE));
	request->is_persistent = rank->call->signature->function->kind == KIND_PREPARE;
	queue = index_item(&rank->requests, KEY_OF(handle), sizeof(*queue));
	*(queue->first ? &queue->last->next : &queue->first) = request;
	queue->last = request;
	if (!request->is_persistent)
		activate(rank, request);
}

/* NULL for MPI_REQUEST_NULL, and for the request of a call that was refused. */
static struct request *find_request(struct rank *rank, int64_t index, uint64_t *handle)
{
	const struct request_queue *queue;

	if (!call_item_handle(rank->call, HANDLES, (size_t)index, handle)) {
		rank_refuse_unread_arguments(rank);
		return NULL;
	}
	queue = index_find(&rank->requests, KEY_OF(*handle));
	return queue ? queue->first : NULL;
}

static void remove_request(struct rank *rank, uint64_t handle)
{
	struct request_queue *queue = index_find(&rank->requests, KEY_OF(handle));
	struct request *request = queue->first;

	queue->first = request->next;
	free(request);
	if (!queue->first)
		free(index_remove(&rank->requests, KEY_OF(handle)));
}

/* `count`, or 0 and a refusal if the array does not have that many. */
static int64_t readable_count(struct rank *rank, enum role role, int64_t count)
{
	if (count <= 0 || call_item(rank->call, role, (size_t)count - 1))
		return count;
	rank_refuse_unread_arguments(rank);
	return 0;
}

void messages_start(struct rank *rank)
{
	int64_t count = readable_count(rank, HANDLES, call_number(rank->call, LENGTH, 1));

	for (int64_t i = 0; i < count; i++) {
		uint64_t handle;
		struct request *request = find_request(rank, i, &handle);

		if (request && !request->is_active)
			activate(rank, request);
		else
			rank_refuse(rank, NULL, "its request is unknown");
	}
}

static void deactivate(struct rank *rank, struct request *request, size_t status_index)
{
	struct message message = request->message;
	int64_t fields[MESSAGE_FIELDS];

	if (!request->is_active)
		return;
	request->is_active = false;
	rank->active_requests -= message.comm != NULL;
	if (is_wildcard(rank, &message)) {
		resolve_wildcard(rank, &message, status_index);
		if (to_fields(rank, &message, fields))
			actions_fill_gap(&rank->actions, request->gap, "irecv", fields,
					 MESSAGE_FIELDS);
	}
	write_wait(rank, &message);
}

static void complete(struct rank *rank, int64_t index, size_t status_index)
{
	uint64_t handle;
	struct request *request = find_request(rank, index, &handle);

	if (!request)
		return;
	deactivate(rank, request, status_index);
	if (!request->is_persistent)
		remove_request(rank, handle);
}

/* A poll that found nothing has no record. MPI_UNDEFINED, as a count or index, is negative. */
void messages_complete(struct rank *rank)
{
	const struct call *call = rank->call;
	bool has_indices = call_has(call, DONE_INDICES);
	int64_t count = has_indices ? 1 : call_number(call, LENGTH, 1);

	if (call_has(call, DONE_COUNT) && !call_item_number(call, DONE_COUNT, 0, &count))
		rank_refuse_unread_arguments(rank);
	count = readable_count(rank, has_indices ? DONE_INDICES : HANDLES, count);
	for (int64_t i = 0; i < count; i++) {
		int64_t index = i;

		call_item_number(call, DONE_INDICES, (size_t)i, &index);
		if (index >= 0)
			complete(rank, index, (size_t)i);
	}
}

/* Replay must wait for every request, which for a small send takes no time. */
void messages_free_request(struct rank *rank)
{
	uint64_t handle;
	struct request *request = find_request(rank, 0, &handle);

	if (!request)
		return;
	if (request->is_active && request->message.comm &&
	    (request->message.is_receive || request->message.bytes >= REPLAY_BLOCKING_BYTES))
		rank_refuse(rank, "wait for the request",
			    "replay cannot drop a pending receive, or send of %d bytes or more",
			    REPLAY_BLOCKING_BYTES);
	deactivate(rank, request, 0);
	remove_request(rank, handle);
}

static void free_queue(void *value)
{
	struct request_queue *queue = value;

	for (struct request *next; queue->first; queue->first = next) {
		next = queue->first->next;
		free(queue->first);
	}
	free(queue);
}

void messages_free(struct rank *rank)
{
	index_free(&rank->requests, free_queue);
}
