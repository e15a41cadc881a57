#include "lib/log/stretches.h"

#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "lib/base/alloc.h"

/* Where the stretches are shorter on average, scanning is cheaper than seeking. */
#define WALKED_MIN_BYTES (128 << 10)
/* Holds the last gzip members of a node with thousands of CPUs. */
#define TAIL_BYTES (1 << 20)
/* So near to a header, reading on is cheaper than searching. */
#define NEAR_RECORDS 3

static struct log_stretch *add_stretch(struct log_index *index, const struct log_stretch *header,
				       const struct log_mark *first, const struct log_mark *last)
{
	struct log_stretch *stretch;

	stretch = ARRAY_APPEND(index->stretches, index->count, index->capacity);
	*stretch = *header;
	stretch->first = *first;
	stretch->last = *last;
	stretch->is_unordered = !log_marks_in_order(first, last, stretch->interval_ms);
	return stretch;
}

static void scan(struct seeker *seeker, struct log_index *index)
{
	struct log_stretch *stretch = NULL;
	struct log_mark mark;

	index->count = 0;
	seeker->skips_crc = true;
	seeker->header = (struct log_stretch){ 0 };
	for (bool found = seeker_from(seeker, 0, LOG_POSITION_END, &mark); found;
	     found = seeker_next(seeker, LOG_POSITION_END, &mark)) {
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
	uint64_t end = seeker_offset(seeker, end_position);

	for (uint64_t window = SEEKER_WINDOW_BYTES / 4;; window *= 2) {
		if (seeker_from(seeker, seeker_position(seeker, end - MIN(window, end)),
				end_position, record)) {
			while (seeker_next(seeker, end_position, record))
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
		uint64_t at = seeker_offset(seeker, near.position);
		uint64_t records = near.frame.header_bytes_back / size.text_bytes / divisor;
		uint64_t way =
			MAX(records, NEAR_RECORDS) * MAX(size.file_bytes, SEEKER_WINDOW_BYTES / 32);
		uint64_t from = seeker_position(seeker, at - MIN(at, way));
		struct log_mark probe, next;

		/* A header that has a member to itself may be far larger than a record. */
		while (!seeker_from(seeker, from, near.position, &probe) &&
		       !seeker->has_passed_header) {
			if (!from || way > TAIL_BYTES)
				return false;
			way *= 2;
			from = seeker_position(seeker, at - MIN(at, way));
		}
		if (records <= NEAR_RECORDS) {
			while (seeker_next(seeker, near.position, &next))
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
	uint64_t end = seeker_position(seeker, size), start;
	struct log_mark first, last;

	for (; last_record(seeker, end, &last); end = start) {
		if (index->count > size / WALKED_MIN_BYTES + seeker->lines.has_members ||
		    !find_header(seeker, &last, &start) ||
		    !seeker_from(seeker, start, end, &first) || !seeker->has_passed_header ||
		    seeker->header.position != start)
			return false;
		add_stretch(index, &seeker->header, &first, &last);
	}
	/* What lies before was packed afterwards. */
	if (seeker->lines.has_members && end && seeker_from(seeker, 0, end, &first))
		return false;
	if (index->count)
		qsort(index->stretches, index->count, sizeof(*index->stretches), compare_positions);
	return index->count;
}

/* False for a log that was packed afterwards, in one piece. */
static bool starts_with_small_members(struct seeker *seeker)
{
	struct log_mark first, third;

	return seeker_from(seeker, 0, LOG_POSITION_END, &first) &&
	       seeker_next(seeker, LOG_POSITION_END, &third) &&
	       seeker_next(seeker, LOG_POSITION_END, &third) &&
	       seeker_offset(seeker, first.position) < seeker_offset(seeker, third.position);
}

/* As the sampler leaves it: one run, and about as much text as the last header has after it. */
static bool find_only_stretch(struct seeker *seeker, uint64_t size, struct log_index *index)
{
	struct log_mark first, last;
	struct record_size last_size;
	uint64_t record_bytes;

	if (!last_record(seeker, seeker_position(seeker, size), &last))
		return false;
	last_size = seeker->size;
	if ((double)size > 1.5 * (double)last_size.file_bytes *
				   (1 + (double)last.frame.header_bytes_back /
						(double)last_size.text_bytes) ||
	    !seeker_from(seeker, 0, LOG_POSITION_END, &first))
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
	if (!log_marks_in_order(&first, &last, seeker->header.interval_ms))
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
	struct seeker seeker = { .lines = { .fd = fd, .has_members = is_packed } };
	struct log_index index = { .has_members = is_packed };

	if (size < SEEKER_WINDOW_BYTES || (is_packed && !starts_with_small_members(&seeker)) ||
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

struct log_index log_index_hidden(struct seeker *seeker)
{
	struct log_index parts = { 0 };

	if (!walk_back(seeker, (uint64_t)lseek(seeker->lines.fd, 0, SEEK_END), &parts))
		parts.count = 0;
	join_stretches(&parts);
	return parts;
}
