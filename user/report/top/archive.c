#include "report/top/archive.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "report/formats/readable.h"

/* For other tools' files, which do not say. */
#define ASSUMED_INTERVAL_MS 1000
#define FOUND_MAX 256

int point_compare(struct point a, struct point b)
{
	if (a.monotonic_ns && b.monotonic_ns && strcmp(a.boot_id, b.boot_id) == 0)
		return (a.monotonic_ns > b.monotonic_ns) - (a.monotonic_ns < b.monotonic_ns);
	return (a.wall_ms > b.wall_ms) - (a.wall_ms < b.wall_ms);
}

static bool is_beyond(struct point point, struct point edge, enum direction direction)
{
	return point_compare(point, edge) == (int)direction;
}

/* Where a stretch ends, going that way. */
static struct point end_of(const struct stretch *stretch, enum direction direction)
{
	const struct log_frame *first = &stretch->log.first.frame, *last = &stretch->log.last.frame;

	if (direction == EARLIER)
		return (struct point){ first->start_ms, first->start_ns, stretch->log.boot_id };
	return (struct point){ last->end_ms, last->start_ns ? last->start_ns + last->elapsed_ns : 0,
			       stretch->log.boot_id };
}

void frame_free(struct frame *frame)
{
	record_free(&frame->record);
	free(frame->alarms);
	free(frame);
}

void frames_free(struct frames *frames)
{
	for (size_t i = 0; i < frames->count; i++)
		frame_free(frames->items[i]);
	free(frames->items);
	*frames = (struct frames){ 0 };
}

static struct frame *frame_new(struct reader *reader, const struct sample *sample)
{
	const struct record *rec = sample->record;
	struct figures *figures = &reader->archive->figures;
	struct frame *frame = xcalloc(1, sizeof(*frame));
	AUTO_BUFFER struct buffer alarms = { 0 };
	uint64_t start_ns = sample->stamp.start_ns;

	for (size_t i = 0; i < rec->block_count; i++)
		block_add_later(record_add_block(&frame->record, rec->blocks[i].schema,
						 rec->blocks[i].name),
				&rec->blocks[i]);
	frame->record.start_ms = rec->start_ms;
	frame->record.end_ms = rec->end_ms;
	frame->record.elapsed_ns = rec->elapsed_ns;
	frame->sample = (struct sample){ .run = sample->run,
					 .record = &frame->record,
					 .sequence = sample->sequence,
					 .stamp = sample->stamp,
					 .host = reader->host,
					 .path = "" };
	frame->start = (struct point){ rec->start_ms, start_ns, sample->run->boot_id };
	frame->end = (struct point){ rec->end_ms, start_ns ? start_ns + rec->elapsed_ns : 0,
				     sample->run->boot_id };
	frame->has_steps = sample->steps_text.length;
	figures_open(figures, sample->run, rec);
	figures_evaluate(figures, ALL_FIGURES, WHOLE_NODE, 1, frame->figures);
	if (readable_alarms(&alarms, rec, "; "))
		frame->alarms = xstrdup(buffer_string(&alarms) + strlen("; "));
	return frame;
}

static void keep(void *context, const struct sample *sample)
{
	struct reader *reader = context;
	struct frames *found = &reader->found;

	if (sample->since_boot || strcmp(sample->host, reader->host) != 0)
		return;
	if (found->count == reader->found_max) {
		if (!reader->keeps_latest)
			return;
		frame_free(found->items[0]);
		memmove(found->items, found->items + 1, --found->count * sizeof(void *));
	}
	*ARRAY_APPEND(found->items, found->count, found->capacity) = frame_new(reader, sample);
}

/* `reader` has its archive, host and limits. With no `to_ms`, the file may be left open. */
static void read_times(struct reader *reader, const struct stretch *stretch, uint64_t from_ms,
		       uint64_t to_ms)
{
	struct archive *archive = reader->archive;
	struct stretch alone = *stretch;

	reader->stream.selection = &archive->everything;
	reader->stream.catalog = &archive->catalog;
	if (!reader->stream.sink.take)
		reader->stream.sink = (struct sink){ .take = keep, .context = reader };
	reader->stream.hide_progress = reader->stream.is_quiet = true;
	reader->feed = (struct feed){ .stream = &reader->stream,
				      .from_ms = from_ms,
				      .to_ms = to_ms,
				      .filter.selection = &archive->everything,
				      .kept_fd_max = INT_MAX,
				      .is_growing = to_ms == UINT64_MAX,
				      .told_of_no_time = true };
	reader->file = *stretch->file;
	reader->file.path = (char *)catalog_keep_text(&archive->catalog, reader->file.path);
	reader->file.given_host = (char *)reader->host;
	reader->file.stretch_count = 1;
	alone.file = &reader->file;
	feed_read_stretch(&reader->feed, &alone);
}

static void reader_close(struct reader *reader)
{
	reading_close(&reader->file);
	reader->archive->has_damage |= reader->feed.failed;
	feed_free(&reader->feed);
	frames_free(&reader->found);
}

/* Moves those beyond `*edge` to `out`, and the edge with them. */
static void hand_over(struct frames *found, struct point *edge, enum direction direction,
		      struct frames *out)
{
	for (size_t i = 0; i < found->count; i++) {
		struct frame *frame = found->items[direction == LATER ? i : found->count - 1 - i];
		struct point far = direction == LATER ? frame->end : frame->start;

		if (is_beyond(far, *edge, direction)) {
			*ARRAY_APPEND(out->items, out->count, out->capacity) = frame;
			*edge = far;
		} else {
			frame_free(frame);
		}
	}
	found->count = 0;
}

/* The stretch to read next: the first that holds the edge, or else the nearest beyond it. */
static const struct stretch *next_stretch(const struct archive *archive, const char *name,
					  struct point edge, enum direction direction)
{
	struct archive_host host = { 0 };
	const struct stretch *nearest = NULL;

	for (size_t i = 0; i < archive->host_count && !host.name; i++)
		if (archive->hosts[i].name == name)
			host = archive->hosts[i];
	for (size_t i = 0; i < host.count; i++) {
		const struct stretch *stretch = archive->plan.order[host.first + i];

		if (!is_beyond(end_of(stretch, direction), edge, direction))
			continue;
		if (!is_beyond(end_of(stretch, -direction), edge, direction))
			return stretch;
		if (!nearest ||
		    is_beyond(end_of(nearest, -direction), end_of(stretch, -direction), direction))
			nearest = stretch;
	}
	return nearest;
}

/* Reads on from the edge until it has given something, or the stretch has ended. */
static void read_beyond(struct reader like, const struct stretch *stretch, struct point *edge,
			enum direction direction, struct frames *out)
{
	struct point near = end_of(stretch, -direction), far = end_of(stretch, direction);
	uint64_t at_ms = is_beyond(near, *edge, direction) ? near.wall_ms : edge->wall_ms;
	uint64_t span_ms = like.found_max / 2 * (stretch->log.interval_ms ?: ASSUMED_INTERVAL_MS);
	bool is_all = false;

	for (size_t count = out->count; out->count == count && !is_all; span_ms *= 4) {
		struct reader reader = like;

		if (direction == LATER)
			read_times(&reader, stretch, at_ms, at_ms + span_ms);
		else
			read_times(&reader, stretch, at_ms - MIN(at_ms, span_ms), at_ms);
		is_all = reader.found.count < reader.found_max &&
			 (direction == LATER ? at_ms + span_ms >= far.wall_ms :
					       at_ms <= far.wall_ms + span_ms);
		hand_over(&reader.found, edge, direction, out);
		reader_close(&reader);
		/* After a clock step, no span of time may find a record beyond the edge. */
		is_all |= out->count == count && span_ms > at_ms;
	}
	if (is_all && is_beyond(far, *edge, direction))
		*edge = far;
}

void archive_read(struct archive *archive, const char *host, struct point edge,
		  enum direction direction, size_t wanted, struct frames *out)
{
	const struct stretch *stretch;

	if (!archive->is_scanned)
		archive_scan(archive);
	wanted += out->count;
	while (out->count < wanted && (stretch = next_stretch(archive, host, edge, direction))) {
		/* A file that cannot seek costs the same for few records as for many. */
		size_t count = stretch->file->is_packed || !stretch->file->is_log ?
				       FOUND_MAX / 2 :
				       wanted - out->count;

		read_beyond((struct reader){ .archive = archive,
					     .host = host,
					     .found_max = 2 * count,
					     .keeps_latest = direction == EARLIER },
			    stretch, &edge, direction, out);
	}
}

void archive_read_steps(struct archive *archive, const struct frame *frame, struct sink sink)
{
	struct reader reader = { .archive = archive,
				 .host = frame->sample.host,
				 .stream = { .sink = sink, .steps = STEPS_ALONE } };
	const struct stretch *stretch;

	if (!archive->is_scanned)
		archive_scan(archive);
	stretch = next_stretch(archive, reader.host, frame->start, LATER);
	if (!stretch)
		return;
	read_times(&reader, stretch, frame->start.wall_ms, frame->end.wall_ms);
	reader_close(&reader);
}

void archive_stop_following(struct archive *archive)
{
	if (archive->tail.archive)
		reader_close(&archive->tail);
	archive->tail = (struct reader){ 0 };
}

void archive_follow(struct archive *archive, const struct frame *last, struct frames *out)
{
	struct reader *tail = &archive->tail;
	struct point edge = last->end;

	if (!tail->archive) {
		const char *host = last->sample.host;
		const struct stretch *stretch = next_stretch(archive, host, last->start, LATER);

		*tail = (struct reader){ .archive = archive,
					 .host = host,
					 .found_max = FOUND_MAX,
					 .keeps_latest = true };
		if (stretch && stretch->file->is_log &&
		    stretch->log.end_position == LOG_POSITION_END)
			read_times(tail, stretch, last->start.wall_ms, UINT64_MAX);
		tail->feed.has_caught_up = true;
	} else if (tail->file.reading && !reading_go_on(tail->file.reading)) {
		reading_close(&tail->file);
	}
	hand_over(&tail->found, &edge, LATER, out);
	archive->is_scanned &= point_compare(edge, last->end) == 0;
}

static void list_hosts(struct archive *archive)
{
	const struct plan *plan = &archive->plan;

	archive->last_ms = plan_last_time(&archive->plan);
	archive->first_ms = archive->last_ms;
	archive->interval_ms = 0;
	archive->host_count = 0;
	for (size_t i = 0, first = 0; i < plan->count && plan->order[i]->file->has_samples; i++) {
		const struct stretch *stretch = plan->order[i];

		archive->first_ms = MIN(archive->first_ms, stretch->log.first.frame.start_ms);
		if (!plan_ends_host(plan, i))
			continue;
		archive->interval_ms =
			MAX(archive->interval_ms, stretch->log.interval_ms ?: ASSUMED_INTERVAL_MS);
		*ARRAY_APPEND(archive->hosts, archive->host_count, archive->host_capacity) =
			(struct archive_host){ catalog_keep_text(&archive->catalog,
								 stretch_host(stretch)),
					       first, i + 1 - first };
		first = i + 1;
	}
	archive->is_scanned = true;
}

void archive_scan(struct archive *archive)
{
	plan_scan(&archive->plan);
	list_hosts(archive);
}

int archive_open(struct archive *archive, struct string_list paths)
{
	struct plan *plan = &archive->plan;
	int result;

	*archive = (struct archive){ .paths = paths,
				     .plan = { .paths = &archive->paths,
					       .selection = &archive->everything,
					       .catalog = &archive->catalog } };
	result = plan_scan(plan);
	plan->is_quiet = true;
	list_hosts(archive);
	for (size_t i = 0; i < plan->files.count; i++) {
		const struct planned_file *file = plan_file(plan, i);
		const char *fault = file->is_pipe    ? "is a pipe, in which top cannot go back" :
				    file->is_foreign ? "is no log" :
				    access(file->path, R_OK) < 0 ? "may not be read by this user" :
								   NULL;

		if (fault && (file->is_named || (!archive->host_count && !file->is_foreign))) {
			notice("%s %s; name a log that you can read, or a folder of logs",
			       file->path, fault);
			return -1;
		}
	}
	return result;
}

void archive_close(struct archive *archive)
{
	archive_stop_following(archive);
	figures_free(&archive->figures);
	plan_free(&archive->plan);
	catalog_free(&archive->catalog);
	free(archive->hosts);
}
