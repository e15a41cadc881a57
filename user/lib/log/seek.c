#include "lib/log/seek.h"

#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/log/format.h"
#include "lib/log/gunzip.h"

#define WINDOW_BYTES (16 << 10)
/* Where the stretches are shorter on average, scanning is cheaper than seeking. */
#define WALKED_MIN_BYTES (128 << 10)
/* Holds the last gzip member of a node with a thousand CPUs. */
#define TAIL_BYTES (128 << 10)
#define TAIL_TRIES 3
/* A run's first record is short, and a record may be late. */
#define SLACK_INTERVALS 2

struct seeker {
	struct lines lines;
	bool is_packed;
	bool checks_crc; /* after a seek, a record may be any text */
	struct buffer text; /* of the record, if it is checked */
	struct log_stretch header; /* what the last one passed says */
	bool has_passed_header;
};

static void seeker_free(struct seeker *seeker)
{
	lines_free(&seeker->lines);
	buffer_free(&seeker->text);
}

static void take_header_line(struct log_stretch *header, struct span rest)
{
	struct span keyword = span_take_until(&rest, ' ');
	uint64_t number;

	if (span_is(keyword, "HOST"))
		log_unescape(span_trim(rest), header->host, sizeof(header->host));
	else if (span_is(keyword, "BOOT_ID"))
		log_unescape(span_trim(rest), header->boot_id, sizeof(header->boot_id));
	else if (span_is(keyword, "INTERVAL_NS") && span_take_u64(&rest, &number))
		header->interval_ms = number / NS_PER_MS;
	else if (span_is(keyword, "OPENING_STAT") && span_is(span_take_word(&rest), "cpu0"))
		while (span_take_u64(&rest, &number))
			header->opening_ticks += number;
}

/* True at the closing line of a record. */
static bool take_record_line(struct seeker *seeker, struct span line, struct log_mark *found)
{
	struct span rest = line;
	uint64_t seconds;

	if (line.data[0] == 'P' && span_is(span_take_word(&rest), "PERFQUERY") &&
	    span_take_u64(&rest, &seconds)) {
		found->frame.start_ms = found->frame.end_ms;
		span_take_u64(&rest, &found->frame.end_ms);
	} else if (line.data[0] == 'R') {
		log_decode_record_line(line, &found->frame);
	} else if (line.data[0] == 'E' && log_is_closing_line(line)) {
		span_take_word(&rest);
		return span_take_u64(&rest, &found->sequence) && found->frame.end_ms &&
		       (!seeker->checks_crc || log_crc_matches(buffer_span(&seeker->text), rest));
	}
	return false;
}

/* The next record that starts and ends before `end_position`. */
static bool next_record(struct seeker *seeker, uint64_t end_position, struct log_mark *record)
{
	bool in_header = false, in_record = false;
	struct log_mark found = { 0 };
	struct error err;
	struct span line;

	for (uint64_t position; (position = log_position(&seeker->lines)) < end_position;) {
		enum lines_result status = lines_next(&seeker->lines, &line, &err);

		if (status != LINES_OK && status != LINES_DAMAGE)
			break;
		if (status != LINES_OK || !line.length)
			continue;
		/* A header may follow a torn line. */
		if (line.length > strlen(LOG_MAGIC) && line.data[line.length - 2] == ' ' &&
		    span_starts(span_after(line, line.length - strlen(LOG_MAGIC) - 1), LOG_MAGIC)) {
			seeker->header = (struct log_stretch){ .position = position };
			seeker->has_passed_header = in_header = true;
		} else if (line.data[0] == 'T' && span_starts(line, LOG_RECORD_START)) {
			found = (struct log_mark){ .position = position };
			buffer_clear(&seeker->text);
			in_header = false;
			in_record = true;
		} else if (in_header && !span_starts(line, "PERFQUERY ")) {
			take_header_line(&seeker->header, line);
		} else if (take_record_line(seeker, line, &found)) {
			*record = found;
			record->position = in_record ? found.position : position;
			return true;
		} else if (in_header) {
			in_header = false;
		}
		if (seeker->checks_crc && seeker->text.length < LOG_PART_MAX_BYTES) {
			buffer_add_span(&seeker->text, line);
			buffer_add_char(&seeker->text, '\n');
		}
	}
	return false;
}

static bool record_from(struct seeker *seeker, uint64_t offset, uint64_t end_position,
			struct log_mark *record)
{
	if (seeker->is_packed) {
		/* Any member can be read as the start of a file. */
		lines_free(&seeker->lines);
		seeker->lines = (struct lines){ .fd = seeker->lines.fd };
		lseek(seeker->lines.fd, (off_t)offset, SEEK_SET);
	} else {
		lines_seek(&seeker->lines, offset);
	}
	seeker->has_passed_header = false;
	return next_record(seeker, end_position, record);
}

/* Records come no faster than the interval, so less time between two means a step of the clock. */
static bool are_in_order(const struct log_mark *a, const struct log_mark *b, uint64_t interval_ms)
{
	return a->frame.run_start_ns == b->frame.run_start_ns && a->sequence <= b->sequence &&
	       a->frame.start_ms <= b->frame.end_ms &&
	       b->frame.end_ms - a->frame.start_ms + SLACK_INTERVALS * interval_ms >=
		       (b->sequence - a->sequence) * interval_ms;
}

static struct log_stretch *add_stretch(struct log_index *index, const struct log_stretch *header,
				       const struct log_mark *first, const struct log_mark *last)
{
	struct log_stretch *stretch;

	stretch = ARRAY_APPEND(index->stretches, index->count, index->capacity);
	*stretch = *header;
	stretch->first = *first;
	stretch->last = *last;
	stretch->is_unordered = !are_in_order(first, last, stretch->interval_ms);
	return stretch;
}

static void scan(struct seeker *seeker, struct log_index *index)
{
	struct log_stretch *stretch = NULL;
	struct log_mark mark;

	index->count = 0;
	seeker->checks_crc = false;
	seeker->header = (struct log_stretch){ 0 };
	for (bool found = record_from(seeker, 0, LOG_POSITION_END, &mark); found;
	     found = next_record(seeker, LOG_POSITION_END, &mark)) {
		if (!stretch || seeker->has_passed_header)
			stretch = add_stretch(index, &seeker->header, &mark, &mark);
		else if (mark.sequence <= stretch->last.sequence ||
			 mark.frame.start_ms < stretch->last.frame.end_ms)
			stretch->is_unordered = true;
		stretch->last = mark;
		seeker->has_passed_header = false;
	}
}

static bool last_record(struct seeker *seeker, uint64_t end_offset, struct log_mark *record)
{
	for (uint64_t window = WINDOW_BYTES / 4;; window *= 2) {
		if (record_from(seeker, end_offset - MIN(window, end_offset), end_offset, record)) {
			while (next_record(seeker, end_offset, record))
				;
			return true;
		}
		if (window >= end_offset)
			return false;
	}
}

static int compare_positions(const void *left, const void *right)
{
	const struct log_stretch *a = left, *b = right;

	return (a->position > b->position) - (a->position < b->position);
}

static bool walk_back(struct seeker *seeker, uint64_t size, struct log_index *index)
{
	struct log_mark first, last;

	for (uint64_t end = size, start; last_record(seeker, end, &last); end = start) {
		if (last.frame.header_bytes_back > last.position ||
		    index->count > size / WALKED_MIN_BYTES)
			return false;
		start = last.position - last.frame.header_bytes_back;
		if (!record_from(seeker, start, end, &first) || !seeker->has_passed_header ||
		    seeker->header.position != start)
			return false;
		add_stretch(index, &seeker->header, &first, &last);
	}
	if (index->count)
		qsort(index->stretches, index->count, sizeof(*index->stretches), compare_positions);
	return index->count;
}

/* Returns the packed size of the last member that is one whole record; 0 if there is none. */
static size_t read_last_member(struct seeker *seeker, uint64_t size, struct log_mark *record)
{
	size_t length = MIN(size, TAIL_BYTES), end = length;
	uint64_t offset = size - length;
	AUTO_FREE char *tail = xreallocarray(NULL, length, 1);
	unsigned tries = 0;
	struct log_mark next;

	if (pread(seeker->lines.fd, tail, length, (off_t)offset) != (ssize_t)length)
		return 0;
	for (char *at = tail + length;
	     tries < TAIL_TRIES && (at = memrchr(tail, GZIP_MAGIC[0], (size_t)(at - tail)));) {
		size_t start = (size_t)(at - tail), text_length;

		if (!span_starts((struct span){ at, length - start }, GZIP_MAGIC))
			continue;
		if (record_from(seeker, offset + start, LOG_POSITION_END, record)) {
			text_length = seeker->text.length;
			if (next_record(seeker, LOG_POSITION_END, &next) ||
			    seeker->has_passed_header)
				return 0;
			seeker->text.length = text_length;
			return end - start;
		}
		end = start;
		tries++;
	}
	return 0;
}

/* As the sampler leaves it: one run, and about as much text as the last header has after it. */
static bool find_only_stretch(struct seeker *seeker, uint64_t size, struct log_index *index)
{
	struct log_mark first, last;
	size_t member_bytes = read_last_member(seeker, size, &last);
	size_t record_bytes = seeker->text.length;
	double expected_bytes;

	if (!member_bytes)
		return false;
	expected_bytes = (double)member_bytes *
			 (1 + (double)last.frame.header_bytes_back / (double)record_bytes);
	if ((double)size > 1.5 * expected_bytes ||
	    !record_from(seeker, 0, LOG_POSITION_END, &first))
		return false;
	/* With more text than these records make, another stretch lies before the last header. */
	record_bytes = MAX(record_bytes, seeker->text.length);
	if (last.frame.header_bytes_back >
	    first.frame.header_bytes_back + (last.sequence - first.sequence) * record_bytes * 3 / 2)
		return false;
	/* Logs of 0.2.0 do not name their runs, but a later run would have fewer records. */
	if (!last.frame.run_start_ns &&
	    last.frame.end_ms - first.frame.start_ms >
		    (last.sequence - first.sequence + 1 + SLACK_INTERVALS) *
			    seeker->header.interval_ms)
		return false;
	return !add_stretch(index, &seeker->header, &first, &last)->is_unordered;
}

struct log_index log_index(int fd, uint64_t size, bool is_packed)
{
	struct seeker seeker = { .lines.fd = fd, .is_packed = is_packed, .checks_crc = true };
	struct log_index index = { 0 };

	if (size < WINDOW_BYTES ||
	    !(is_packed ? find_only_stretch : walk_back)(&seeker, size, &index))
		scan(&seeker, &index);
	for (size_t i = 0; i < index.count; i++)
		index.stretches[i].end_position =
			i + 1 < index.count ? index.stretches[i + 1].position : LOG_POSITION_END;
	if (index.count)
		index.stretches->position = 0;
	seeker_free(&seeker);
	return index;
}

/* A record that ends by `time_ms`, near the last that does; or else the first. */
static struct log_mark bisect(struct seeker *seeker, struct log_stretch *stretch, uint64_t time_ms)
{
	struct log_mark low = stretch->first, probe;

	if (stretch->last.frame.end_ms <= time_ms)
		return stretch->last;
	for (uint64_t high = stretch->last.position;
	     low.frame.end_ms <= time_ms && high > low.position + WINDOW_BYTES;) {
		uint64_t middle = low.position + (high - low.position) / 2;

		if (!record_from(seeker, middle, stretch->end_position, &probe))
			break;
		stretch->is_unordered |=
			!are_in_order(&low, &probe, stretch->interval_ms) ||
			!are_in_order(&probe, &stretch->last, stretch->interval_ms);
		if (probe.frame.end_ms <= time_ms)
			low = probe;
		else
			high = middle;
	}
	return low;
}

struct log_range log_find_times(int fd, const struct log_stretch *stretch, uint64_t from_ms,
				uint64_t to_ms)
{
	struct seeker seeker = { .lines.fd = fd, .checks_crc = true };
	struct log_stretch probed = *stretch;
	struct log_mark before = bisect(&seeker, &probed, from_ms),
			after = bisect(&seeker, &probed, to_ms);
	bool has_after = record_from(&seeker, after.position, stretch->end_position, &after);

	while (has_after && after.frame.start_ms < to_ms)
		has_after = next_record(&seeker, stretch->end_position, &after);
	seeker_free(&seeker);
	if (probed.is_unordered)
		return (struct log_range){ stretch->first.position, stretch->end_position };
	return (struct log_range){ before.position,
				   has_after ? after.position : stretch->end_position };
}
