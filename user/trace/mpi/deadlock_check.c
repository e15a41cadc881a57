#include "trace/mpi/deadlock_check.h"

#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/base/index.h"
#include "trace/mpi/actions.h"

#define QUOTED_MAX 100

struct queue {
	uint64_t *items;
	size_t first, end, capacity;
};

/* All messages from one rank to another with one tag. They match in their order. */
struct channel {
	struct queue unmatched_bytes; /* of the side that is ahead; first, for free_queue */
	uint64_t posted[2]; /* sends, receives */
};

/* A request is the number of posts that the other side must reach, and which side it is on. */
#define REQUEST(needed, is_receive) ((needed) << 1 | (is_receive))

struct actor {
	struct span rest, line; /* the line is the action in hand */
	bool is_runnable, is_at_collective;
	const uint64_t *awaited_posts; /* NULL unless it waits for a message */
	uint64_t needed_posts;
	struct index requests; /* queues by source, destination and tag */
	uint64_t unmatched;
};

struct deadlock_check {
	struct actor *actors;
	size_t count, at_collective;
	struct queue runnable;
	struct index channels; /* by source, destination and tag */
	struct error *err;
};

static void queue_push(struct queue *queue, uint64_t item)
{
	if (queue->first && queue->first >= queue->end / 2) {
		queue->end -= queue->first;
		memmove(queue->items, queue->items + queue->first, queue->end * sizeof(item));
		queue->first = 0;
	}
	*ARRAY_APPEND(queue->items, queue->end, queue->capacity) = item;
}

static bool queue_pop(struct queue *queue, uint64_t *item)
{
	if (queue->first == queue->end)
		return false;
	*item = queue->items[queue->first++];
	return true;
}

static void free_queue(void *queue)
{
	free(((struct queue *)queue)->items);
	free(queue);
}

static void wake(struct deadlock_check *check, uint64_t rank)
{
	if (!check->actors[rank].is_runnable)
		queue_push(&check->runnable, rank);
	check->actors[rank].is_runnable = true;
}

static int fail(const struct deadlock_check *check, uint64_t rank, const char *cause)
{
	struct span line = check->actors[rank].line;

	span_take_word(&line);
	line = span_trim(line);
	if (line.length > QUOTED_MAX)
		line.length = QUOTED_MAX;
	return error_set(check->err, NULL, "rank %zu: '%.*s' %s", (size_t)rank, SPAN_ARG(line),
			 cause);
}

static void await(struct actor *actor, const struct channel *channel, uint64_t request)
{
	actor->awaited_posts = &channel->posted[!(request & 1)];
	actor->needed_posts = request >> 1;
}

/* The fields are peer, tag, count and type. */
static int post(struct deadlock_check *check, uint64_t rank, const uint64_t *fields,
		bool is_receive, bool is_blocking)
{
	uint64_t peer = fields[0], bytes = fields[2] * unit_bytes(fields[3]), other_bytes = 0;
	struct span key = is_receive ? KEY_OF(peer, rank, fields[1]) :
				       KEY_OF(rank, peer, fields[1]);
	struct channel *channel = index_item(&check->channels, key, sizeof(*channel));
	struct actor *actor = &check->actors[rank];
	uint64_t number = ++channel->posted[is_receive];
	uint64_t request = REQUEST(is_receive || bytes >= REPLAY_BLOCKING_BYTES ? number : 0,
				   (uint64_t)is_receive);

	if (peer >= check->count)
		return fail(check, rank, "names no rank");
	if (number > channel->posted[!is_receive]) {
		queue_push(&channel->unmatched_bytes, bytes);
		actor->unmatched++;
	} else {
		queue_pop(&channel->unmatched_bytes, &other_bytes);
		if (is_receive ? other_bytes > bytes : bytes > other_bytes)
			return fail(check, rank, "is a message that does not fit its buffer");
		check->actors[peer].unmatched--;
		wake(check, peer);
	}
	if (is_blocking)
		await(actor, channel, request);
	else
		queue_push(index_item(&actor->requests, key, sizeof(struct queue)), request);
	return 0;
}

static int wait_for_oldest(struct deadlock_check *check, uint64_t rank, const uint64_t *fields)
{
	struct span key = KEY_OF(fields[0], fields[1], fields[2]);
	struct actor *actor = &check->actors[rank];
	struct queue *requests = index_find(&actor->requests, key);
	uint64_t request;

	if (!requests || !queue_pop(requests, &request))
		return fail(check, rank, "has no request");
	await(actor, index_find(&check->channels, key), request);
	return 0;
}

static struct span action_name(struct span *line)
{
	span_take_word(line);
	return span_take_word(line);
}

/* Any collective may hold a rank until all have come, so a correct program allows for that. */
static int enter_collective(struct deadlock_check *check, uint64_t rank, struct span name)
{
	check->actors[rank].is_at_collective = true;
	if (++check->at_collective < check->count)
		return 0;
	check->at_collective = 0;
	for (size_t i = 0; i < check->count; i++) {
		struct span line = check->actors[i].line, other = action_name(&line);

		if (!span_equals(other, name))
			return fail(check, i, "meets a different collective of another rank");
		check->actors[i].is_at_collective = false;
		wake(check, i);
	}
	return 0;
}

static int act(struct deadlock_check *check, uint64_t rank)
{
	struct span line = check->actors[rank].line, name = action_name(&line);
	uint64_t fields[4] = { 0 };

	if (span_is(name, "compute") || span_is(name, "init") || span_is(name, "finalize"))
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		span_take_u64(&line, &fields[i]);
	if (span_is(name, "send") || span_is(name, "isend"))
		return post(check, rank, fields, false, span_is(name, "send"));
	if (span_is(name, "recv") || span_is(name, "irecv"))
		return post(check, rank, fields, true, span_is(name, "recv"));
	if (span_is(name, "wait"))
		return wait_for_oldest(check, rank, fields);
	return enter_collective(check, rank, name);
}

static bool is_blocked(const struct actor *actor)
{
	return actor->is_at_collective ||
	       (actor->awaited_posts && *actor->awaited_posts < actor->needed_posts);
}

static int run(struct deadlock_check *check)
{
	uint64_t rank;

	for (rank = 0; rank < check->count; rank++)
		wake(check, rank);
	while (queue_pop(&check->runnable, &rank)) {
		struct actor *actor = &check->actors[rank];

		while (!is_blocked(actor) && span_take_line(&actor->rest, &actor->line))
			if (act(check, rank) < 0)
				return -1;
		actor->is_runnable = false;
	}
	for (rank = 0; rank < check->count; rank++)
		if (is_blocked(&check->actors[rank]))
			return fail(check, rank, "would never end in replay");
	for (rank = 0; rank < check->count; rank++)
		if (check->actors[rank].unmatched)
			return error_set(check->err, NULL,
					 "rank %zu: no receive matches %zu of its sends",
					 (size_t)rank, (size_t)check->actors[rank].unmatched);
	return 0;
}

int check_for_deadlock(const struct span *traces, size_t rank_count, struct error *err)
{
	AUTO_FREE struct actor *actors = xcalloc(rank_count, sizeof(*actors));
	struct deadlock_check check = { .actors = actors, .count = rank_count, .err = err };
	int result;

	for (size_t i = 0; i < rank_count; i++)
		actors[i].rest = traces[i];
	result = run(&check);
	for (size_t i = 0; i < rank_count; i++)
		index_free(&actors[i].requests, free_queue);
	index_free(&check.channels, free_queue);
	free(check.runnable.items);
	return result;
}
