/*
 * Reads the logs of many hosts on all cores. The plan is cut into shares, which have no host and no
 * file in common. Each has a feed of its own, and the main thread takes their results in order.
 */
#include <stdlib.h>
#include <sys/param.h>

#include "lib/base/alloc.h"
#include "lib/base/threads.h"
#include "report/read/reading.h"

/* For all samples that were read ahead of their turn, and for those of one share. */
#define QUEUED_BYTES (16 << 20)
#define SHARE_QUEUED_BYTES (1 << 20)
#define AHEAD_PER_THREAD 4

struct share {
	size_t first, end; /* in the plan's order */
	struct index hosts;
	bool has_strangers;
	struct work *work; /* while a thread may read it */
};

struct work {
	struct stream stream;
	struct feed feed;
	struct relay relay;
};

struct fleet {
	struct feed *feed;
	const struct plan *plan;
	struct share *shares;
	size_t count, capacity;
	pthread_mutex_t mutex;
	pthread_cond_t admitted;
	size_t admitted_count, taken_count; /* under the mutex */
};

static void cut_into_shares(struct fleet *fleet)
{
	const struct plan *plan = fleet->plan;
	struct index files = { 0 }; /* how many stretches of each have been met */
	struct share *share = NULL;
	size_t unfinished = 0;

	for (size_t i = 0; i < plan->count && plan->order[i]->file->has_samples; i++) {
		const struct planned_file *file = plan->order[i]->file;
		size_t *met = index_item(&files, ADDRESS_KEY(file), sizeof(*met));

		if (!share) {
			share = ARRAY_APPEND(fleet->shares, fleet->count, fleet->capacity);
			*share = (struct share){ .first = i };
		}
		index_entry(&share->hosts, span_of(stretch_host(plan->order[i])))->item = fleet;
		share->end = i + 1;
		unfinished += !*met;
		unfinished -= ++*met == file->stretch_count;
		if (!unfinished && plan_ends_host(plan, i))
			share = NULL;
	}
	index_free(&files, free);
}

static void read_share(const struct fleet *fleet, struct share *share, struct feed *feed)
{
	feed->hosts = &share->hosts;
	feed->has_met_stranger = false;
	for (size_t i = share->first; i < share->end; i++)
		feed_read_stretch(feed, fleet->plan->order[i]);
	share->has_strangers = feed->has_met_stranger;
	feed->hosts = NULL;
}

static struct share *next_share(struct fleet *fleet)
{
	LOCK_BLOCK(&fleet->mutex);

	while (fleet->taken_count == fleet->admitted_count && fleet->taken_count < fleet->count)
		pthread_cond_wait(&fleet->admitted, &fleet->mutex);
	return fleet->taken_count < fleet->count ? &fleet->shares[fleet->taken_count++] : NULL;
}

static void *read_shares(void *fleet)
{
	for (struct share *share; (share = next_share(fleet));) {
		struct work *work = share->work;

		relay_begin(&work->relay);
		read_share(fleet, share, &work->feed);
		relay_end(&work->relay);
	}
	return NULL;
}

static void admit(struct fleet *fleet, size_t queued_bytes)
{
	struct feed *feed = fleet->feed;
	const struct sink *sink = &feed->stream->sink;
	struct work *work = xcalloc(1, sizeof(*work));

	work->stream = *feed->stream;
	work->stream.sample_count = 0;
	work->stream.sink = sink->split && !work->stream.steps ? sink->split(sink->context) :
								 (struct sink){ 0 };
	work->feed = (struct feed){ .stream = &work->stream,
				    .from_ms = feed->from_ms,
				    .to_ms = feed->to_ms,
				    .filter.selection = feed->filter.selection,
				    .kept_fd_max = feed->kept_fd_max,
				    .relay = &work->relay,
				    .main = feed };
	relay_init(&work->relay, queued_bytes);

	LOCK_BLOCK(&fleet->mutex);
	fleet->shares[fleet->admitted_count++].work = work;
	pthread_cond_broadcast(&fleet->admitted);
}

static void show_progress(const struct fleet *fleet, size_t position)
{
	struct feed *feed = fleet->feed;
	uint64_t done_bytes = feed->done_bytes;

	for (size_t i = position; i < fleet->admitted_count; i++)
		done_bytes += fleet->shares[i].work->relay.done_bytes;
	if (!feed->stream->hide_progress)
		progress_update(&feed->progress, done_bytes);
}

static void take_results(struct fleet *fleet, size_t position)
{
	struct work *work = fleet->shares[position].work;
	struct feed *feed = fleet->feed;
	struct stream *stream = feed->stream;

	while (relay_receive(&work->relay, &(struct sink){ .take = feed_give, .context = feed }))
		show_progress(fleet, position);
	show_progress(fleet, position);
	stream->sample_count += work->stream.sample_count;
	if (work->stream.sink.take)
		stream->sink.join(stream->sink.context, work->stream.sink.context);
	miss_note(&stream->miss, work->stream.miss);
	feed->failed |= work->feed.failed;
	feed->done_bytes += work->feed.done_bytes;
	index_join(&feed->timelines, &work->feed.timelines);
	feed_free(&work->feed);
	relay_free(&work->relay);
	free(work);
}

/* False if one thread must do. */
static bool read_in_threads(struct fleet *fleet)
{
	size_t count = threads_useful(fleet->count);
	struct threads threads;

	if (count < 2)
		return false;
	threads_start(&threads, count, read_shares, fleet);
	if (!threads.count)
		return false;
	for (size_t i = 0; i < fleet->count; i++) {
		while (fleet->admitted_count < MIN(fleet->count, i + count * AHEAD_PER_THREAD))
			admit(fleet,
			      MIN(QUEUED_BYTES / AHEAD_PER_THREAD / count, SHARE_QUEUED_BYTES));
		take_results(fleet, i);
	}
	threads_join(&threads);
	return true;
}

/* A packed file may hide another host in its middle, and any file may gain one. Those come last. */
static void read_strangers(struct fleet *fleet, struct share *share)
{
	struct feed *feed = fleet->feed;
	bool was_quiet = feed->stream->is_quiet;

	for (size_t i = share->first; i < share->end; i++) {
		struct planned_file *file = fleet->plan->order[i]->file;

		file->done_count = file->rewind_count = 0;
	}
	feed->stream->is_quiet = feed->takes_strangers = true;
	read_share(fleet, share, feed);
	feed->takes_strangers = false;
	feed->stream->is_quiet = was_quiet;
}

static bool has_logs_alone(const struct plan *plan)
{
	for (size_t i = 0; i < plan->files.count; i++)
		if (plan_file(plan, i)->has_samples && !plan_file(plan, i)->is_log)
			return false;
	return true;
}

size_t fleet_read(struct feed *feed, const struct plan *plan)
{
	struct fleet fleet = { .feed = feed,
			       .plan = plan,
			       .mutex = PTHREAD_MUTEX_INITIALIZER,
			       .admitted = PTHREAD_COND_INITIALIZER };
	size_t end;

	if (has_logs_alone(plan))
		cut_into_shares(&fleet);
	end = fleet.count > 1 ? fleet.shares[fleet.count - 1].end : 0;
	if (end && !read_in_threads(&fleet))
		for (size_t i = 0; i < fleet.count; i++)
			read_share(&fleet, &fleet.shares[i], feed);
	for (size_t i = 0; i < fleet.count; i++) {
		if (fleet.shares[i].has_strangers)
			read_strangers(&fleet, &fleet.shares[i]);
		index_free(&fleet.shares[i].hosts, NULL);
	}
	free(fleet.shares);
	return end;
}
