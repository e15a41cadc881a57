#include "lib/log/seek.h"

#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/log/decode.h"
#include "lib/log/format.h"
#include "lib/log/lines.h"

#define WINDOW_BYTES (16 << 10)
/* A run's first record is short, and a record may be late. */
#define SLACK_INTERVALS 2

/* A record with a right CRC. */
struct landmark {
	uint64_t offset;
	uint64_t sequence;
	struct log_frame frame;
};

struct seeker {
	struct lines lines;
	struct buffer text;
	uint64_t interval_ms; /* of the last header passed */
	bool failed;
};

/* The records under one header. */
struct stretch {
	struct landmark first, last;
	uint64_t end_offset;
	uint64_t interval_ms;
	bool clock_stepped_back;
};

static bool is_whole(const struct seeker *seeker, struct span closing_line, struct landmark *found)
{
	struct span rest = span_after(closing_line, strlen(LOG_RECORD_END));
	struct span text = buffer_span(&seeker->text);

	return span_take_u64(&rest, &found->sequence) && log_crc_matches(text, rest) &&
	       log_decode_frame(&text, NULL, &found->frame);
}

/* The next record that lies wholly before `end_offset`. */
static bool next_record(struct seeker *seeker, uint64_t end_offset, struct landmark *record)
{
	struct landmark found = { 0 };
	struct error err;
	struct span line;

	buffer_clear(&seeker->text);
	for (uint64_t offset; (offset = lines_offset(&seeker->lines)) < end_offset;) {
		enum lines_result status = lines_next(&seeker->lines, &line, &err);

		seeker->failed |= status == LINES_FAILED;
		if (status != LINES_OK)
			break;
		if (span_starts(line, LOG_RECORD_END) && is_whole(seeker, line, &found)) {
			*record = found;
			return true;
		}
		if (span_starts(line, LOG_RECORD_START) ||
		    seeker->text.length > LOG_PART_MAX_BYTES) {
			buffer_clear(&seeker->text);
			found.offset = offset;
		}
		buffer_add_span(&seeker->text, line);
		buffer_add_char(&seeker->text, '\n');
		if (span_is(span_take_word(&line), "INTERVAL_NS") &&
		    span_take_u64(&line, &seeker->interval_ms))
			seeker->interval_ms /= NS_PER_MS;
	}
	return false;
}

static bool record_from(struct seeker *seeker, uint64_t offset, uint64_t end_offset,
			struct landmark *record)
{
	lines_seek(&seeker->lines, offset);
	return next_record(seeker, end_offset, record);
}

static bool last_record(struct seeker *seeker, uint64_t end_offset, struct landmark *record)
{
	for (uint64_t window = WINDOW_BYTES; !seeker->failed; window *= 2) {
		if (record_from(seeker, window < end_offset ? end_offset - window : 0, end_offset,
				record)) {
			while (next_record(seeker, end_offset, record))
				;
			return true;
		}
		if (window >= end_offset)
			break;
	}
	return false;
}

static bool has_header_at(int fd, uint64_t offset)
{
	char magic[sizeof(LOG_MAGIC)] = "";

	return pread(fd, magic, sizeof(magic) - 1, (off_t)offset) > 0 &&
	       strcmp(magic, LOG_MAGIC) == 0;
}

/* Records come no faster than the interval, so less time between two means a step of the clock. */
static void check_order(struct stretch *run, const struct landmark *a, const struct landmark *b)
{
	run->clock_stepped_back |=
		b->sequence < a->sequence || b->frame.end_ms < a->frame.start_ms ||
		b->frame.end_ms - a->frame.start_ms + SLACK_INTERVALS * run->interval_ms <
			(b->sequence - a->sequence) * run->interval_ms;
}

/* A record that ends by `time_ms`, near the last that does; or else the first. */
static struct landmark bisect(struct seeker *seeker, struct stretch *run, uint64_t time_ms)
{
	struct landmark low = run->first, probe;

	if (run->last.frame.end_ms <= time_ms)
		return run->last;
	for (uint64_t high = run->last.offset;
	     low.frame.end_ms <= time_ms && high > low.offset + WINDOW_BYTES;) {
		uint64_t middle = low.offset + (high - low.offset) / 2;

		if (!record_from(seeker, middle, run->end_offset, &probe))
			break;
		check_order(run, &low, &probe);
		check_order(run, &probe, &run->last);
		if (probe.frame.end_ms <= time_ms)
			low = probe;
		else
			high = middle;
	}
	return low;
}

static void add_skip(struct log_outline *outline, uint64_t from_offset, uint64_t to_offset)
{
	if (from_offset >= to_offset)
		return;
	outline->skips = array_reserve(outline->skips, &outline->skip_capacity,
				       outline->skip_count + 1, sizeof(struct skip));
	outline->skips[outline->skip_count++] = (struct skip){ from_offset, to_offset };
}

static void add_skips(struct seeker *seeker, struct stretch *run, uint64_t from_ms, uint64_t to_ms,
		      struct log_outline *outline)
{
	struct landmark before = bisect(seeker, run, from_ms), after = bisect(seeker, run, to_ms);
	bool has_after = record_from(seeker, after.offset, run->end_offset, &after);

	while (has_after && after.frame.start_ms < to_ms)
		has_after = next_record(seeker, run->end_offset, &after);
	check_order(run, &run->first, &run->last);
	if (run->clock_stepped_back)
		return;
	if (has_after)
		add_skip(outline, after.offset, run->end_offset);
	add_skip(outline, run->first.offset, before.offset);
}

struct log_outline log_outline(int fd, uint64_t size, uint64_t from_ms, uint64_t to_ms)
{
	struct seeker seeker = { .lines.fd = fd };
	struct log_outline outline = { 0 };

	for (uint64_t end_offset = size;;) {
		struct stretch run = { .end_offset = end_offset };

		if (!last_record(&seeker, end_offset, &run.last)) {
			outline.is_complete = !seeker.failed;
			break;
		}
		if (run.last.frame.header_bytes_back > run.last.offset)
			break;
		end_offset = run.last.offset - run.last.frame.header_bytes_back;
		if (!has_header_at(fd, end_offset) ||
		    !record_from(&seeker, end_offset, run.end_offset, &run.first))
			break;
		run.interval_ms = seeker.interval_ms;
		add_skips(&seeker, &run, from_ms, to_ms, &outline);
		outline.run_count++;
		if (run.last.frame.end_ms > outline.last_ms)
			outline.last_ms = run.last.frame.end_ms;
	}
	lines_free(&seeker.lines);
	buffer_free(&seeker.text);
	return outline;
}
