#include "lib/log/seek.h"

#include <stdlib.h>
#include <sys/param.h>

#include "lib/log/job_index.h"
#include "lib/model/job.h"

/* A record that ends by `time_ms`, near the last that does; or else the first. */
static struct log_mark bisect(struct seeker *seeker, struct log_stretch *stretch, uint64_t time_ms)
{
	struct log_mark low = stretch->first, probe;

	if (stretch->last.frame.end_ms <= time_ms)
		return stretch->last;
	for (uint64_t high = stretch->last.position;
	     low.frame.end_ms <= time_ms &&
	     high > low.position + seeker_position(seeker, SEEKER_WINDOW_BYTES);) {
		uint64_t middle =
			seeker_position(seeker, seeker_offset(seeker, low.position + high) / 2);

		if (!seeker_from(seeker, middle, stretch->end_position, &probe))
			break;
		stretch->is_unordered |=
			!log_marks_in_order(&low, &probe, stretch->interval_ms) ||
			!log_marks_in_order(&probe, &stretch->last, stretch->interval_ms);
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
	bool has_after = seeker_from(seeker, after.position, stretch->end_position, &after);

	while (has_after && after.frame.start_ms < to_ms)
		has_after = seeker_next(seeker, stretch->end_position, &after);
	if (probed.is_unordered)
		return range;
	range.position = before.position;
	range.end_position = has_after ? after.position : stretch->end_position;
	return range;
}

/* From the first of the file's stretches that has some of the time, to the last. */
static struct log_range find_in_parts(struct seeker *seeker, const struct log_stretch *whole,
				      uint64_t from_ms, uint64_t to_ms)
{
	struct log_range all = whole_range(whole);
	struct log_index parts = log_index_hidden(seeker);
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
	struct seeker seeker = { .lines = { .fd = fd, .has_members = has_members } };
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
	uint64_t offset = seeker_offset(seeker, stretch->last.position);

	for (struct log_mark mark;;) {
		uint64_t distance;

		if (!seeker_from(seeker, seeker_position(seeker, offset), stretch->end_position,
				 &mark) ||
		    seeker_offset(seeker, mark.position) != offset ||
		    mark.sequence != back.sequence ||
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
	struct log_index parts = log_index_hidden(seeker);
	bool is_known = parts.count;

	for (size_t i = 0; is_known && i < parts.count; i++)
		is_known = find_job_times(seeker, &parts.stretches[i], job);
	free(parts.stretches);
	return is_known;
}

struct log_range log_find_job(int fd, bool has_members, const struct log_stretch *stretch,
			      const char *job, uint64_t from_ms, uint64_t to_ms)
{
	struct seeker seeker = { .lines = { .fd = fd, .has_members = has_members } };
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
	    seeker_from(&seeker, range.end_position, stretch->end_position, &after))
		range.end_position = lines_position(&seeker.lines);
	seeker_free(&seeker);
	return range;
}
