#include "report/read/reading.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "report/read/labels.h"
#include "report/read/origin.h"

/* Each going back in a packed file unpacks it anew. After so many it is read as it lies. */
#define REWINDS_MAX 16

static void free_timeline(void *line)
{
	host_timeline_free(line);
	free(line);
}

void feed_free(struct feed *feed)
{
	index_free(&feed->timelines, free_timeline);
	filter_free(&feed->filter);
	step_reader_free(&feed->steps);
}

/* Each group is summed alone, so each may have the same time. */
struct host_timeline *feed_timeline(struct feed *feed, const struct planned_file *file,
				    const char *host)
{
	AUTO_BUFFER struct buffer key = { 0 };

	if (feed->stream->group_by)
		labels_name_group(feed->stream->group_by, file->path, host, &key);
	buffer_add_char(&key, '/');
	buffer_add(&key, host);
	return index_item(&feed->timelines, buffer_span(&key), sizeof(struct host_timeline));
}

static bool has_window(const struct feed *feed)
{
	return feed->from_ms || feed->to_ms != UINT64_MAX;
}

/* True if a message that is given once is to follow. `told` is a member of struct feed. */
#define IS_NEWS(feed, told) is_news(feed, &(feed)->told, &((feed)->main ?: (feed))->told)

static bool is_news(struct feed *feed, bool *told, bool *told_by_main)
{
	if (*told)
		return false;
	if (feed->relay)
		relay_tell_once(feed->relay, told_by_main);
	return *told = true;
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
	/* Each of its steps is judged by its own middle. */
	if (feed->stream->steps == STEPS_ALONE)
		return rec->end_ms > feed->from_ms && rec->start_ms < feed->to_ms;
	if (!rec->end_ms && IS_NEWS(feed, told_of_no_time))
		notice("%s has no times, so --from and --to leave it out", sample->path);
	return rec->end_ms && time_ms >= feed->from_ms && time_ms < feed->to_ms;
}

/* With --job, only this shows that a job with no end is not still running. */
static const struct record *filtered(struct reading *reading, struct sample *sample)
{
	struct feed *feed = reading->feed;
	struct host_timeline *line = reading->timeline;
	const struct record *rec =
		filter_record(&feed->filter, sample->record, &feed->stream->miss);

	if (!line->goes_on_unselected)
		line->goes_on_unselected = catalog_new_flag(feed->stream->catalog);
	if (line->is_unselected != !rec &&
	    (rec || line->boot != line->latest_boot || host_timeline_is_next(line))) {
		line->is_unselected = !rec;
		if (feed->relay)
			relay_flag(feed->relay, line->goes_on_unselected, !rec);
		else
			*line->goes_on_unselected = !rec;
	}
	sample->goes_on_unselected = line->goes_on_unselected;
	return rec;
}

static const struct record *selected_part(struct reading *reading, struct sample *sample)
{
	struct feed *feed = reading->feed;
	struct stream *stream = feed->stream;
	/* A step of the wall clock must not end the following of a host. */
	bool goes_on = feed->has_caught_up && host_timeline_is_next(reading->timeline);

	feed->filter.keeps_cpus = stream->steps;
	if (!selection_has_host(stream->selection, sample->host))
		miss_note(&stream->miss, MISS_HOST);
	else if (!goes_on && !is_in_window(feed, sample))
		miss_note(&stream->miss, MISS_TIME);
	else
		return filtered(reading, sample);
	return NULL;
}

/* The counters come first in a record. */
static uint64_t key_of_cpus(const struct record *rec)
{
	uint64_t key = 0;

	for (size_t i = 0; rec->block_count && i < rec->blocks->row_count; i++)
		key = key * 8209 + (uint64_t)(rec->blocks->rows[i].cpu + 1);
	return key;
}

static void tell_of_overlap(struct feed *feed, const struct sample *sample, bool is_summed)
{
	if (feed->stream->is_quiet || feed->has_caught_up ||
	    !(is_summed ? IS_NEWS(feed, told_of_overlap) : IS_NEWS(feed, told_of_repeat)))
		return;
	notice(is_summed ?
		       "%s overlaps in time with another file of the host '%s'; sums have the counts of both" :
		       "%s: left out, here and in any other file, the time of '%s' that a copy or an "
		       "earlier sampler has counted already; a sampler's own log, named alone, shows all",
	       sample->path, sample->host);
}

static void give_with_steps(struct feed *feed, const struct sample *sample)
{
	struct stream *stream = feed->stream;
	struct step_reader *steps = &feed->steps;

	steps->wanted = stream->steps;
	steps->summing.node_only = stream->selection->node_only;
	steps->from_ms = feed->has_caught_up ? 0 : feed->from_ms;
	steps->to_ms = feed->to_ms;
	step_reader_give(steps, sample, &stream->sink);
	stream->has_steps |= sample->steps_text.length > 0;
	feed->failed |= steps->failed;
}

void feed_give(void *context, const struct sample *sample)
{
	struct feed *feed = context;

	/* Readings since boot cover no time, so only their date shows that they are repeated. */
	if (feed->has_caught_up && sample->since_boot && sample->is_late)
		return;
	if (!feed->stream->sink.take) {
		relay_sample(feed->relay, sample);
		return;
	}
	feed->stream->sample_count++;
	if (feed->stream->steps)
		give_with_steps(feed, sample);
	else
		feed->stream->sink.take(feed->stream->sink.context, sample);
}

static void take_sample(void *context, const struct sample *sample)
{
	struct reading *reading = context;
	struct feed *feed = reading->feed;
	struct sample named = *sample;
	/* Files of perf that overlap may each count another process. */
	bool may_overlap = !feed->has_caught_up && origin_is(sample->run, ORIGIN_PERF_STAT);

	named.host = planned_file_host(reading->file, sample->run->host);
	if (feed->hosts && !index_find(feed->hosts, span_of(named.host)) != feed->takes_strangers) {
		feed->has_met_stranger = true;
		return;
	}
	if (reading->run != sample->run)
		reading->timeline = feed_timeline(feed, reading->file, named.host);
	reading->run = sample->run;
	reading->run_start_ns = sample->stamp.run_start_ns;
	host_timeline_place(reading->timeline, &named, reading->source);
	named.cpus_key = key_of_cpus(sample->record);
	named.unselected = sample->record;
	named.record = selected_part(reading, &named);
	if (named.record &&
	    !host_timeline_give(reading->timeline, &named, may_overlap,
				&(struct sink){ .take = feed_give, .context = feed }))
		tell_of_overlap(feed, &named, may_overlap);
}

static void open_file(struct feed *feed, struct planned_file *file)
{
	struct reading *reading = file->reading = xcalloc(1, sizeof(*reading));
	struct input *input = &reading->input;

	*reading = (struct reading){
		.feed = feed,
		.file = file,
		.input = { .path = file->path,
			   .lines = { .fd = planned_file_open(file),
				      .growing = feed->is_growing,
				      .has_members = file->has_members,
				      .wants_all = file->is_log && file->is_packed },
			   .catalog = feed->stream->catalog,
			   .sink = { .take = take_sample, .context = reading },
			   .is_quiet = feed->stream->is_quiet },
		.source = ++feed->opened_count,
	};
	if (input->lines.fd < 0) {
		if (!input->is_quiet && !file->told_of_no_access)
			notice("cannot open %s: %s", file->path, strerror(errno));
		file->told_of_no_access = input->failed = true;
	} else if (input_recognise(input)) {
		return;
	} else if (!input->stopped) {
		input_refuse_unknown(input);
	}
	reading_close(file);
}

static void read_last_bytes(const struct reading *reading, char *bytes)
{
	const struct lines *lines = &reading->input.lines;
	size_t size = sizeof(reading->last_bytes);
	size_t count = lines->read_offset < size ? lines->read_offset : size;

	memset(bytes, 0, size);
	if (pread(lines->fd, bytes, count, (off_t)(lines->read_offset - count)) != (ssize_t)count)
		memset(bytes, 0, size);
}

static void suspend(struct reading *reading)
{
	read_last_bytes(reading, reading->last_bytes);
	if (reading->input.lines.fd > reading->feed->kept_fd_max)
		fd_close(&reading->input.lines.fd);
}

/* False if the file is gone, or is no longer what was read. */
static bool resume(struct reading *reading)
{
	struct lines *lines = &reading->input.lines;
	char bytes[sizeof(reading->last_bytes)];

	reading->input.path = reading->file->path;
	if (lines->fd < 0 && reading->file->is_present) {
		lines->fd = planned_file_open(reading->file);
		lseek(lines->fd, (off_t)lines->read_offset, SEEK_SET);
	}
	read_last_bytes(reading, bytes);
	return lines->fd >= 0 && memcmp(bytes, reading->last_bytes, sizeof(bytes)) == 0;
}

static void pause_before_waiting(const struct reading *reading)
{
	const struct sink *sink = &reading->feed->stream->sink;
	struct span ahead = lines_ahead(&reading->input.lines);
	struct pollfd input = { .fd = reading->input.lines.fd, .events = POLLIN };

	if (sink->pause && !memchr(ahead.data, '\n', ahead.length) && poll(&input, 1, 0) == 0)
		sink->pause(sink->context);
}

static void note_progress(struct feed *feed, uint64_t done_bytes)
{
	if (feed->relay)
		feed->relay->done_bytes = done_bytes;
	else if (!feed->stream->hide_progress)
		progress_update(&feed->progress, done_bytes);
}

static void read_up_to(struct reading *reading, uint64_t end_position)
{
	struct input *input = &reading->input;
	struct feed *feed = reading->feed;
	uint64_t offset = input->lines.read_offset;

	while ((end_position == LOG_POSITION_END || lines_position(&input->lines) < end_position) &&
	       input_step(input)) {
		if (reading->file->is_pipe)
			pause_before_waiting(reading);
		if (input->lines.read_offset != offset) {
			note_progress(feed, feed->done_bytes += input->lines.read_offset - offset);
			offset = input->lines.read_offset;
		}
	}
}

static void jump_to(struct reading *reading, uint64_t position)
{
	struct input *input = &reading->input;

	input->kind->take_gap(input->state);
	input->stopped = false;
	lines_seek(&input->lines, position);
}

/* A file that is followed is read to its end. */
static const char *sought_job(const struct feed *feed)
{
	return feed->is_growing ? NULL : feed->stream->selection->job;
}

static void read_selected_times(struct reading *reading, const struct log_stretch *stretch)
{
	struct lines *lines = &reading->input.lines;
	const struct feed *feed = reading->feed;
	const char *job = sought_job(feed);
	struct log_range range = job ? log_find_job(lines->fd, lines->has_members, stretch, job,
						    feed->from_ms, feed->to_ms) :
				       log_find_times(lines->fd, lines->has_members, stretch,
						      feed->from_ms, feed->to_ms);

	lseek(lines->fd, (off_t)lines->read_offset, SEEK_SET);
	if (range.header_position > stretch->position)
		jump_to(reading, range.header_position);
	if (range.position > range.header_end_position) {
		read_up_to(reading, range.header_end_position);
		jump_to(reading, range.position);
	}
	read_up_to(reading, range.end_position);
	reading->next_position = range.end_position;
}

static void read_stretch(struct feed *feed, struct planned_file *file, struct log_stretch stretch)
{
	struct reading *reading = file->reading;

	if (reading && file->is_packed && stretch.position < reading->next_position) {
		reading_close(file);
		if (++file->rewind_count == REWINDS_MAX)
			stretch = (struct log_stretch){ .end_position = LOG_POSITION_END };
	} else if (reading && !resume(reading)) {
		reading_close(file);
	}
	if (!file->reading)
		open_file(feed, file);
	reading = file->reading;
	if (!reading || (stretch.position && reading->input.kind != &log_input))
		return;
	if (stretch.position != reading->next_position)
		jump_to(reading, stretch.position);
	reading->next_position = stretch.end_position;
	if ((has_window(feed) || sought_job(feed)) && !feed->has_caught_up && !file->is_packed &&
	    !stretch.is_unordered)
		read_selected_times(reading, &stretch);
	else
		read_up_to(reading, stretch.end_position);
	suspend(reading);
}

static bool may_be_selected(struct feed *feed, const struct stretch *stretch)
{
	const struct log_stretch *log = &stretch->log;

	if (log->is_unordered)
		return true;
	if (!selection_has_host(feed->stream->selection, stretch_host(stretch))) {
		miss_note(&feed->stream->miss, MISS_HOST);
		return false;
	}
	if (has_window(feed))
		miss_note(&feed->stream->miss, MISS_TIME);
	return (log->last.frame.end_ms > feed->from_ms || feed->has_caught_up) &&
	       log->first.frame.start_ms <= feed->to_ms;
}

void feed_read_stretch(struct feed *feed, struct stretch *stretch)
{
	struct planned_file *file = stretch->file;

	if (file->rewind_count < REWINDS_MAX && may_be_selected(feed, stretch))
		read_stretch(feed, file, stretch->log);
	stretch->is_done = true;
	if (++file->done_count == file->stretch_count && file->reading &&
	    !(feed->is_growing && file->has_samples &&
	      file->reading->next_position == LOG_POSITION_END))
		reading_close(file);
}

bool reading_go_on(struct reading *reading)
{
	if (!resume(reading))
		return false;
	read_up_to(reading, LOG_POSITION_END);
	suspend(reading);
	return true;
}

void reading_close(struct planned_file *file)
{
	struct reading *reading = file->reading;

	if (!reading)
		return;
	reading->feed->failed |= reading->input.failed;
	fd_close(&reading->input.lines.fd);
	input_close(&reading->input);
	free(reading);
	file->reading = NULL;
}
