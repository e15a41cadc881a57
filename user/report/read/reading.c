#include "report/read/reading.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "report/read/origin.h"

#define PROGRESS_LINES 4096

void feed_free(struct feed *feed)
{
	index_free(&feed->hosts, free);
	coverage_free(&feed->coverage);
	filter_free(&feed->filter);
}

static bool has_window(const struct feed *feed)
{
	return feed->from_ms || feed->to_ms != UINT64_MAX;
}

/* By the middle, so that adjoining windows share nothing, and a boundary need not be hit exactly.
 */
static bool is_in_window(struct feed *feed, const struct sample *sample)
{
	const struct record *rec = sample->record;
	bool is_interval = !sample->since_boot && rec->start_ms && rec->start_ms < rec->end_ms;
	uint64_t time_ms = rec->end_ms - (is_interval ? (rec->end_ms - rec->start_ms + 1) / 2 : 1);

	if (!has_window(feed))
		return true;
	if (!rec->end_ms && !feed->told_of_no_time) {
		notice("%s has no times, so --from and --to leave it out", sample->path);
		feed->told_of_no_time = true;
	}
	return rec->end_ms && time_ms >= feed->from_ms && time_ms < feed->to_ms;
}

static void check_overlap(struct reading *reading, const struct host_mark *mark,
			  const struct sample *sample)
{
	const struct record *rec = sample->record;
	struct feed *feed = reading->feed;

	if (feed->told_of_overlap || feed->is_quiet || !rec->start_ms ||
	    (rec->start_ms + rec->end_ms) / 2 >= mark->end_ms ||
	    memcmp(&mark->file, &reading->file->id, sizeof(mark->file)) == 0)
		return;
	notice("%s overlaps in time with another file of the host '%s'; sums have the counts of both",
	       sample->path, sample->host);
	feed->told_of_overlap = true;
}

/* Files of perf that overlap may each count another process. */
static bool is_second_count(struct reading *reading, const struct sample *sample)
{
	struct feed *feed = reading->feed;

	if (!sample->record->start_ms || origin_is(sample->run, ORIGIN_PERF_STAT) ||
	    coverage_claim(&feed->coverage, sample, reading->file->id))
		return false;
	if (!feed->told_of_repeat && !feed->is_quiet)
		notice("%s: left out, here and in any other file, the records of '%s' whose time was "
		       "counted already; to see them, name the file alone",
		       sample->path, sample->host);
	feed->told_of_repeat = true;
	return true;
}

/* False if its time was given before: by a copy, a second sampler, or a file that is read again. */
static bool mark_if_new(struct reading *reading, const struct sample *sample, bool is_selected)
{
	struct host_mark *mark =
		index_item(&reading->feed->hosts, span_of(sample->host), sizeof(*mark));
	const struct record *rec = sample->record;

	reading->mark = mark;
	reading->end_ms = rec->end_ms;
	reading->interval_ms = (sample->run->interval_ns ?: rec->elapsed_ns) / NS_PER_MS;
	if (reading->may_repeat && rec->end_ms && rec->end_ms <= mark->end_ms &&
	    rec->start_ms != mark->end_ms)
		return false;
	reading->may_repeat = false;
	if (sample->since_boot)
		return true;
	if (is_selected && is_second_count(reading, sample))
		return false;
	if (is_selected)
		check_overlap(reading, mark, sample);
	*mark = (struct host_mark){ rec->end_ms, reading->file->id };
	return true;
}

static const struct record *selected_part(struct feed *feed, const struct sample *sample)
{
	struct stream *stream = feed->stream;

	if (!selection_has_host(stream->selection, sample->host))
		miss_note(&stream->miss, MISS_HOST);
	else if (!is_in_window(feed, sample))
		miss_note(&stream->miss, MISS_TIME);
	else
		return filter_record(&feed->filter, sample->record, &stream->miss);
	return NULL;
}

static void take_sample(void *context, const struct sample *sample)
{
	struct reading *reading = context;
	struct feed *feed = reading->feed;
	struct sample named = *sample;
	const struct record *selected;

	named.host = planned_file_host(reading->file, sample->run);
	selected = selected_part(feed, &named);
	if (!mark_if_new(reading, &named, selected) || !selected)
		return;
	named.record = selected;
	feed->stream->sample_count++;
	feed->sink.take(feed->sink.context, &named);
}

/* Decides from little reading, and finds the parts to skip. */
static bool may_be_selected(struct reading *reading)
{
	const struct planned_file *file = reading->file;
	const struct feed *feed = reading->feed;
	bool has_host = !file->run || selection_has_host(feed->stream->selection,
							 planned_file_host(file, file->run));

	if (!has_host || has_window(feed))
		miss_note(&feed->stream->miss, has_host ? MISS_TIME : MISS_HOST);
	if (file->continued_ms &&
	    (!has_host || file->continued_ms <= feed->from_ms || file->first_ms >= feed->to_ms))
		return false;
	if (!file->is_plain_log || (has_host && !has_window(feed)))
		return true;
	reading->outline =
		log_outline(reading->input.lines.fd, file->size, feed->from_ms, feed->to_ms);
	lines_seek(&reading->input.lines, 0);
	return has_host || !reading->outline.is_complete || reading->outline.run_count != 1;
}

struct reading *reading_open(struct feed *feed, struct planned_file *file, bool growing)
{
	struct reading *reading = xcalloc(1, sizeof(*reading));
	struct input *input = &reading->input;

	*reading = (struct reading){
		.feed = feed,
		.file = file,
		.input = { .path = file->path,
			   .lines = { .fd = planned_file_open(file), .growing = growing },
			   .catalog = feed->stream->catalog,
			   .sink = { .take = take_sample, .context = reading },
			   .is_quiet = feed->is_quiet },
		.may_repeat = feed->has_caught_up,
	};
	if (input->lines.fd < 0) {
		if (!feed->is_quiet && !file->told_of_no_access)
			notice("cannot open %s: %s", file->path, strerror(errno));
		file->told_of_no_access |= !feed->is_quiet;
		input->failed = true;
	} else if (may_be_selected(reading)) {
		if (input_recognise(input))
			return reading;
		if (!input->stopped)
			input_refuse_unknown(input);
	}
	reading_close(reading);
	return NULL;
}

static void skip_if_due(struct reading *reading)
{
	struct log_outline *outline = &reading->outline;
	const struct skip *next = &outline->skips[outline->skip_count - 1];
	struct lines *lines = &reading->input.lines;

	if (lines_offset(lines) < next->from_offset)
		return;
	if (lines_offset(lines) < next->to_offset) {
		reading->input.kind->take_gap(reading->input.state);
		lines_seek(lines, next->to_offset);
	}
	outline->skip_count--;
}

static void pause_before_waiting(const struct reading *reading)
{
	const struct sink *sink = &reading->feed->sink;
	struct span ahead = lines_ahead(&reading->input.lines);
	struct pollfd input = { .fd = reading->input.lines.fd, .events = POLLIN };

	if (sink->pause && !memchr(ahead.data, '\n', ahead.length) && poll(&input, 1, 0) == 0)
		sink->pause(sink->context);
}

void reading_advance(struct reading *reading)
{
	struct input *input = &reading->input;
	struct feed *feed = reading->feed;

	input->path = reading->file->path;
	while (input_step(input)) {
		if (reading->outline.skip_count)
			skip_if_due(reading);
		if (reading->file->is_pipe)
			pause_before_waiting(reading);
		if (input->lines.number % PROGRESS_LINES == 1 && !feed->stream->hide_progress)
			progress_update(&feed->progress,
					feed->done_bytes + input->lines.read_offset);
	}
}

void reading_close(struct reading *reading)
{
	if (!reading)
		return;
	reading->feed->failed |= reading->input.failed;
	fd_close(&reading->input.lines.fd);
	input_close(&reading->input);
	free(reading->outline.skips);
	free(reading);
}
