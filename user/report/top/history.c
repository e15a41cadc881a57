#include "report/top/history.h"

#include <stdlib.h>

#include "lib/base/alloc.h"

/* Finding a place costs as much as reading about this many records. */
#define READ_AT_ONCE 8
#define SPARE_FRAMES 160

static const struct frame *last_of(const struct history *history)
{
	return history->frames.items[history->frames.count - 1];
}

static bool read_earlier(struct history *history, struct point edge, size_t count)
{
	struct frames *frames = &history->frames, found = { 0 };

	archive_read(history->archive, history->host, edge, EARLIER, count, &found);
	history->has_oldest = found.count < count;
	if (found.count) {
		frames->items = array_reserve(frames->items, &frames->capacity,
					      frames->count + found.count, sizeof(void *));
		memmove(frames->items + found.count, frames->items, frames->count * sizeof(void *));
		for (size_t i = 0; i < found.count; i++)
			frames->items[i] = found.items[found.count - 1 - i];
		history->at += frames->count ? found.count : found.count - 1;
		frames->count += found.count;
	}
	free(found.items);
	return found.count;
}

void history_clear(struct history *history)
{
	archive_stop_following(history->archive);
	frames_free(&history->frames);
	history->at = 0;
	history->has_oldest = false;
}

void history_go_to(struct history *history, struct point point)
{
	history_clear(history);
	history->archive->is_scanned &= point.wall_ms <= history->archive->last_ms;
	if (!read_earlier(history, point, 1))
		archive_read(history->archive, history->host, (struct point){ 0 }, LATER, 1,
			     &history->frames);
}

bool history_step(struct history *history, enum direction direction)
{
	struct frames *frames = &history->frames;

	if (!frames->count)
		return false;
	if (direction == EARLIER && !history->at)
		read_earlier(history, frames->items[0]->start, READ_AT_ONCE);
	if (direction == LATER && history->at + 1 == frames->count) {
		archive_stop_following(history->archive);
		history->archive->is_scanned &=
			last_of(history)->end.wall_ms +
				READ_AT_ONCE * history->archive->interval_ms <
			history->archive->last_ms;
		archive_read(history->archive, history->host, last_of(history)->end, LATER,
			     READ_AT_ONCE, frames);
	}
	if (direction == LATER ? history->at + 1 == frames->count : !history->at)
		return false;
	history->at += (size_t)direction;
	return true;
}

void history_recall(struct history *history, size_t count)
{
	struct frames *frames = &history->frames;
	size_t dropped;

	if (frames->count && history->at < count && !history->has_oldest)
		read_earlier(history, frames->items[0]->start, count - history->at + READ_AT_ONCE);
	while (frames->count > history->at + 2 * SPARE_FRAMES) {
		archive_stop_following(history->archive);
		frame_free(frames->items[--frames->count]);
	}
	if (history->at <= count + 2 * SPARE_FRAMES)
		return;
	dropped = history->at - count - SPARE_FRAMES;
	for (size_t i = 0; i < dropped; i++)
		frame_free(frames->items[i]);
	frames->count -= dropped;
	memmove(frames->items, frames->items + dropped, frames->count * sizeof(void *));
	history->at -= dropped;
	history->has_oldest = false;
}

bool history_follow(struct history *history, bool may_scan)
{
	struct frames *frames = &history->frames, newest = { 0 };
	size_t count = frames->count;
	bool has_moved = !count;

	if (count)
		archive_follow(history->archive, last_of(history), frames);
	if (frames->count > count) {
		history->at = frames->count - 1;
		/* After a long stop only the newest were kept, and they do not join the others. */
		if (frames->count > count + SPARE_FRAMES)
			history_go_to(history, POINT_LAST);
		return true;
	}
	if (!may_scan)
		return false;
	/* The log may have gone on in another file. */
	archive_scan(history->archive);
	if (count)
		archive_read(history->archive, history->host, last_of(history)->end, LATER, 1,
			     &newest);
	has_moved |= newest.count;
	frames_free(&newest);
	if (has_moved)
		history_go_to(history, POINT_LAST);
	return has_moved && frames->count;
}
