#include "lib/log/seek.h"

#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/log/format.h"
#include "lib/log/job_index.h"
#include "lib/model/job.h"

#define WINDOW_BYTES (16 << 10)
/* Where the stretches are shorter on average, scanning is cheaper than seeking. */
#define WALKED_MIN_BYTES (128 << 10)
/* Holds the last gzip members of a node with thousands of CPUs. */
#define TAIL_BYTES (1 << 20)
/* So near to a header, reading on is cheaper than searching. */
#define NEAR_RECORDS 3
/* A run's first record is short, and a record may be late. */
#define SLACK_INTERVALS 2

struct record_size {
	uint64_t text_bytes, file_bytes;
};

struct seeker {
	struct lines lines;
	bool checks_crc; /* after a seek, a record may be any text */
	struct buffer text; /* of the record, if it is checked */
	struct record_size size; /* of the last record found */
	struct log_stretch header; /* what the last one passed says */
	bool has_passed_header;
};

static void seeker_free(struct seeker *seeker)
{
	lines_free(&seeker->lines);
	buffer_free(&seeker->text);
}

static uint64_t offset_of(const struct seeker *seeker, uint64_t position)
{
	return position >> lines_shift(&seeker->lines);
}

static uint64_t position_of(const struct seeker *seeker, uint64_t offset)
{
	return offset << lines_shift(&seeker->lines);
}

static void take_header_line(struct log_stretch *header, struct span rest)
{
	struct span keyword = span_take_until(&rest, ' ');
	uint64_t number;

	if (span_is(keyword, "HOST"))
		log_unescape(span_trim(rest), header->host, sizeof(header->host));
	else if (span_is(keyword, "BOOT_ID"))
		log_unescape(span_trim(rest), header->boot_id, sizeof(header->boot_id));
	else if (span_is(keyword, "SCHEMA"))
		header->has_jobs |= span_starts(rest, JOB_SCOPE);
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

static void gather(struct seeker *seeker, struct span line)
{
	if (seeker->checks_crc && seeker->text.length < LOG_PART_MAX_BYTES) {
		buffer_add_span(&seeker->text, line);
		buffer_add_char(&seeker->text, '\n');
	}
}

/* The next record that starts and ends before `end_position`. */
static bool next_record(struct seeker *seeker, uint64_t end_position, struct log_mark *record)
{
	bool in_header = false, in_record = false;
	struct log_mark found = { 0 };
	struct error err;
	struct span line;

	for (uint64_t position; (position = lines_position(&seeker->lines)) < end_position;) {
		enum lines_result status = lines_next(&seeker->lines, &line, &err);

		if (status != LINES_OK && status != LINES_DAMAGE)
			break;
		if (status != LINES_OK)
			continue;
		/* Tables have empty lines, which count in the CRC. */
		if (!line.length) {
			gather(seeker, line);
			continue;
		}
		/* After a seek into the middle of a member, the line is the next member's first. */
		if (seeker->lines.has_members)
			position = MAX(position, gunzip_position(seeker->lines.gunzip, SIZE_MAX));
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
			seeker->size = (struct record_size){
				seeker->text.length + line.length + 1,
				offset_of(seeker, lines_position(&seeker->lines)) -
					offset_of(seeker, record->position)
			};
			return true;
		} else if (in_header) {
			in_header = false;
		}
		gather(seeker, line);
		if (in_record && !in_header) {
			line = lines_take_data(&seeker->lines);
			if (seeker->checks_crc && seeker->text.length < LOG_PART_MAX_BYTES)
				buffer_add_span(&seeker->text, line);
		}
	}
	return false;
}

static bool record_from(struct seeker *seeker, uint64_t position, uint64_t end_position,
			struct log_mark *record)
{
	lines_seek(&seeker->lines, position);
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

static bool last_record(struct seeker *seeker, uint64_t end_position, struct log_mark *record)
{
	uint64_t end = offset_of(seeker, end_position);

	for (uint64_t window = WINDOW_BYTES / 4;; window *= 2) {
		if (record_from(seeker, position_of(seeker, end - MIN(window, end)), end_position,
				record)) {
			while (next_record(seeker, end_position, record))
				;
			return true;
		}
		if (window >= end || (seeker->lines.has_members && window >= TAIL_BYTES))
			return false;
	}
}

/* True if so few records lie between the two that `later`'s header cannot be among them. */
static bool share_header(const struct log_mark *earlier, const struct log_mark *later,
			 uint64_t record_bytes)
{
	uint64_t back = later->frame.header_bytes_back;
	uint64_t between = (later->sequence - earlier->sequence) * record_bytes;

	return earlier->frame.run_start_ns == later->frame.run_start_ns &&
	       earlier->sequence < later->sequence && between < back / 4 * 3 &&
	       earlier->frame.header_bytes_back < back &&
	       back - earlier->frame.header_bytes_back < between / 2 * 3 &&
	       back - earlier->frame.header_bytes_back > between / 2;
}

/*
 * A record gives the way to its header in text, and members pack unevenly. So this goes half the
 * estimated way at a time, and reads the last of it. `near` is the last record found.
 */
static bool find_packed_header(struct seeker *seeker, struct log_mark near, uint64_t *position)
{
	struct record_size size = seeker->size;

	for (uint64_t divisor = 2;;) {
		uint64_t at = offset_of(seeker, near.position);
		uint64_t records = near.frame.header_bytes_back / size.text_bytes / divisor;
		uint64_t way = MAX(records, NEAR_RECORDS) * MAX(size.file_bytes, WINDOW_BYTES / 32);
		uint64_t from = position_of(seeker, at - MIN(at, way));
		struct log_mark probe, next;

		/* A header that has a member to itself may be far larger than a record. */
		while (!record_from(seeker, from, near.position, &probe) &&
		       !seeker->has_passed_header) {
			if (!from || way > TAIL_BYTES)
				return false;
			way *= 2;
			from = position_of(seeker, at - MIN(at, way));
		}
		if (records <= NEAR_RECORDS) {
			while (next_record(seeker, near.position, &next))
				;
			*position = seeker->header.position;
			if (seeker->has_passed_header)
				return true;
		} else if (seeker->has_passed_header ||
			   !share_header(&probe, &near,
					 MAX(size.text_bytes, seeker->size.text_bytes))) {
			divisor *= 2;
			continue;
		}
		near = probe;
		size = seeker->size;
		divisor = 2;
	}
}

static bool find_header(struct seeker *seeker, const struct log_mark *last, uint64_t *position)
{
	if (seeker->lines.has_members)
		return find_packed_header(seeker, *last, position);
	*position = last->position - last->frame.header_bytes_back;
	return last->frame.header_bytes_back <= last->position;
}

static int compare_positions(const void *left, const void *right)
{
	const struct log_stretch *a = left, *b = right;

	return (a->position > b->position) - (a->position < b->position);
}

static bool walk_back(struct seeker *seeker, uint64_t size, struct log_index *index)
{
	uint64_t end = position_of(seeker, size), start;
	struct log_mark first, last;

	for (; last_record(seeker, end, &last); end = start) {
		if (index->count > size / WALKED_MIN_BYTES + seeker->lines.has_members ||
		    !find_header(seeker, &last, &start) ||
		    !record_from(seeker, start, end, &first) || !seeker->has_passed_header ||
		    seeker->header.position != start)
			return false;
		add_stretch(index, &seeker->header, &first, &last);
	}
	/* What lies before was packed afterwards. */
	if (seeker->lines.has_members && end && record_from(seeker, 0, end, &first))
		return false;
	if (index->count)
		qsort(index->stretches, index->count, sizeof(*index->stretches), compare_positions);
	return index->count;
}

/* False for a log that was packed afterwards, in one piece. */
static bool starts_with_small_members(struct seeker *seeker)
{
	struct log_mark first, third;

	return record_from(seeker, 0, LOG_POSITION_END, &first) &&
	       next_record(seeker, LOG_POSITION_END, &third) &&
	       next_record(seeker, LOG_POSITION_END, &third) &&
	       offset_of(seeker, first.position) < offset_of(seeker, third.position);
}

/* As the sampler leaves it: one run, and about as much text as the last header has after it. */
static bool find_only_stretch(struct seeker *seeker, uint64_t size, struct log_index *index)
{
	struct log_mark first, last;
	struct record_size last_size;
	uint64_t record_bytes;

	if (!last_record(seeker, position_of(seeker, size), &last))
		return false;
	last_size = seeker->size;
	if ((double)size > 1.5 * (double)last_size.file_bytes *
				   (1 + (double)last.frame.header_bytes_back /
						(double)last_size.text_bytes) ||
	    !record_from(seeker, 0, LOG_POSITION_END, &first))
		return false;
	/* With more text than these records make, another stretch lies before the last header. */
	record_bytes = MAX(last_size.text_bytes, seeker->size.text_bytes);
	if (last.frame.header_bytes_back >
	    first.frame.header_bytes_back + (last.sequence - first.sequence) * record_bytes * 3 / 2)
		return false;
	/* Logs of 0.2.0 do not name their runs, but a later run would have fewer records. */
	if (!last.frame.run_start_ns &&
	    last.frame.end_ms - first.frame.start_ms >
		    (last.sequence - first.sequence + 1 + SLACK_INTERVALS) *
			    seeker->header.interval_ms)
		return false;
	if (!are_in_order(&first, &last, seeker->header.interval_ms))
		return false;
	add_stretch(index, &seeker->header, &first, &last)->may_hide_headers = true;
	return true;
}

static void join_stretches(struct log_index *index)
{
	for (size_t i = 0; i < index->count; i++)
		index->stretches[i].end_position =
			i + 1 < index->count ? index->stretches[i + 1].position : LOG_POSITION_END;
	if (index->count)
		index->stretches->position = 0;
}

struct log_index log_index(int fd, uint64_t size, bool is_packed)
{
	struct seeker seeker = { .lines = { .fd = fd, .has_members = is_packed },
				 .checks_crc = true };
	struct log_index index = { .has_members = is_packed };

	if (size < WINDOW_BYTES || (is_packed && !starts_with_small_members(&seeker)) ||
	    !((is_packed && find_only_stretch(&seeker, size, &index)) ||
	      walk_back(&seeker, size, &index))) {
		lines_free(&seeker.lines);
		seeker.lines = (struct lines){ .fd = fd, .wants_all = true };
		index.has_members = false;
		scan(&seeker, &index);
	}
	join_stretches(&index);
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
	     low.frame.end_ms <= time_ms &&
	     high > low.position + position_of(seeker, WINDOW_BYTES);) {
		uint64_t middle = position_of(seeker, offset_of(seeker, low.position + high) / 2);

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

static struct log_range whole_range(const struct log_stretch *stretch)
{
	return (struct log_range){ stretch->first.position, stretch->end_position,
				   stretch->position, stretch->first.position };
}

static struct log_range find_times(struct seeker *seeker, const struct log_stretch *stretch,
				   uint64_t from_ms, uint64_t to_ms)
{
	struct log_range range = whole_range(stretch);
	struct log_stretch probed = *stretch;
	struct log_mark before = bisect(seeker, &probed, from_ms),
			after = bisect(seeker, &probed, to_ms);
	bool has_after = record_from(seeker, after.position, stretch->end_position, &after);

	while (has_after && after.frame.start_ms < to_ms)
		has_after = next_record(seeker, stretch->end_position, &after);
	if (probed.is_unordered)
		return range;
	range.position = before.position;
	range.end_position = has_after ? after.position : stretch->end_position;
	return range;
}

/* The stretches of a file that was taken for one. None if they cannot be found. */
static struct log_index find_parts(struct seeker *seeker)
{
	struct log_index parts = { 0 };

	if (!walk_back(seeker, (uint64_t)lseek(seeker->lines.fd, 0, SEEK_END), &parts))
		parts.count = 0;
	join_stretches(&parts);
	return parts;
}

/* From the first of the file's stretches that has some of the time, to the last. */
static struct log_range find_in_parts(struct seeker *seeker, const struct log_stretch *whole,
				      uint64_t from_ms, uint64_t to_ms)
{
	struct log_range all = whole_range(whole);
	struct log_index parts = find_parts(seeker);
	bool is_found = false;

	for (const struct log_stretch *part = parts.stretches; parts.count--; part++) {
		struct log_range range;

		if (!part->is_unordered &&
		    (part->last.frame.end_ms <= from_ms || part->first.frame.start_ms > to_ms))
			continue;
		range = find_times(seeker, part, from_ms, to_ms);
		all = is_found ? all : range;
		all.end_position = range.end_position;
		is_found = true;
	}
	free(parts.stretches);
	return all;
}

struct log_range log_find_times(int fd, bool has_members, const struct log_stretch *stretch,
				uint64_t from_ms, uint64_t to_ms)
{
	struct seeker seeker = { .lines = { .fd = fd, .has_members = has_members },
				 .checks_crc = true };
	struct log_range range = (stretch->may_hide_headers ? find_in_parts : find_times)(
		&seeker, stretch, from_ms, to_ms);

	seeker_free(&seeker);
	return range;
}

/* Of the record just found. */
static bool read_index_line(const struct seeker *seeker, const struct log_mark *record,
			    struct index_place *back, struct job_times *job)
{
	struct span rest = buffer_span(&seeker->text), line;

	while (span_take_line(&rest, &line))
		if (span_starts(line, JOB_INDEX_START))
			return job_index_decode(line, record->frame.end_ms, back, job);
	return false;
}

/* True if each step ends at the very byte that it names, so that no other record lies between. */
static bool follow_index(struct seeker *seeker, const struct log_stretch *stretch,
			 struct job_times *job)
{
	struct index_place back = { .sequence = stretch->last.sequence };
	uint64_t offset = offset_of(seeker, stretch->last.position);

	for (struct log_mark mark;;) {
		uint64_t distance;

		if (!record_from(seeker, position_of(seeker, offset), stretch->end_position,
				 &mark) ||
		    offset_of(seeker, mark.position) != offset || mark.sequence != back.sequence ||
		    mark.frame.run_start_ns != stretch->last.frame.run_start_ns ||
		    !read_index_line(seeker, &mark, &back, job))
			return false;
		distance = seeker->lines.has_members ? back.file_offset : back.text_offset;
		if (!distance || distance > offset)
			return back.sequence == mark.sequence &&
			       mark.position == stretch->first.position;
		offset -= distance;
	}
}

/* Logs of 0.2.0 are placed in time by all their records, so none is left out of those. */
static bool find_job_times(struct seeker *seeker, const struct log_stretch *stretch,
			   struct job_times *job)
{
	return !stretch->is_unordered && stretch->last.frame.run_start_ns &&
	       (!stretch->has_jobs || follow_index(seeker, stretch, job));
}

static bool find_job_in_parts(struct seeker *seeker, struct job_times *job)
{
	struct log_index parts = find_parts(seeker);
	bool is_known = parts.count;

	for (size_t i = 0; is_known && i < parts.count; i++)
		is_known = find_job_times(seeker, &parts.stretches[i], job);
	free(parts.stretches);
	return is_known;
}

struct log_range log_find_job(int fd, bool has_members, const struct log_stretch *stretch,
			      const char *job, uint64_t from_ms, uint64_t to_ms)
{
	struct seeker seeker = { .lines = { .fd = fd, .has_members = has_members },
				 .checks_crc = true };
	struct job_times times = { job_number_of(job_id_of(job)), .first_ms = UINT64_MAX };
	struct log_stretch checked = *stretch;
	struct log_range range;
	struct log_mark after;
	bool is_known = !span_is(job_id_of(job), JOB_OTHER);

	if (is_known && stretch->may_hide_headers)
		checked.may_hide_headers = !follow_index(&seeker, stretch, &times);
	if (is_known && checked.may_hide_headers)
		is_known = find_job_in_parts(&seeker, &times);
	else if (is_known && !stretch->may_hide_headers)
		is_known = find_job_times(&seeker, stretch, &times);
	if (is_known && times.first_ms <= to_ms && times.last_ms >= from_ms && times.last_ms) {
		/* A record may be shorter than a millisecond. */
		from_ms = MAX(from_ms + 1, times.first_ms) - 1;
		to_ms = MIN(to_ms, times.last_ms + 1);
	} else if (is_known) {
		to_ms = MIN(to_ms, stretch->last.frame.end_ms);
		from_ms = to_ms - (to_ms < stretch->last.frame.end_ms || checked.may_hide_headers);
	}
	range = (checked.may_hide_headers ? find_in_parts : find_times)(&seeker, &checked, from_ms,
									to_ms);
	if (is_known && range.end_position < stretch->end_position &&
	    record_from(&seeker, range.end_position, stretch->end_position, &after))
		range.end_position = lines_position(&seeker.lines);
	seeker_free(&seeker);
	return range;
}
