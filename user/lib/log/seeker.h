/* Goes to any place in a log and finds the records from there on, decoding only their frames. */
#pragma once

#include "lib/log/decode.h"
#include "lib/log/lines.h"

#define LOG_POSITION_END UINT64_MAX
/* Within this distance, reading on is cheaper than seeking. */
#define SEEKER_WINDOW_BYTES (16 << 10)
/* A run's first record is short, and a record may be late. */
#define SLACK_INTERVALS 2

/* Positions are those of lines_position. */
struct log_mark {
	uint64_t position;
	uint64_t sequence;
	struct log_frame frame;
};

/* A header and its records. Together a file's stretches hold all of its bytes. */
struct log_stretch {
	uint64_t position, end_position;
	char host[NAME_MAX_BYTES + 1];
	char boot_id[sizeof(((struct run *)0)->boot_id)];
	uint64_t interval_ms;
	uint64_t opening_ticks; /* as proc_uptime_ticks */
	struct log_mark first, last;
	bool has_jobs; /* its header describes them */
	bool is_unordered; /* its first and last record say nothing about the others */
	bool may_hide_headers; /* it has not been walked */
};

struct record_size {
	uint64_t text_bytes, file_bytes;
};

/* Set `lines` as its header says; all else starts as zero. */
struct seeker {
	struct lines lines;
	bool skips_crc; /* only from the start: after a seek, a record may be any text */
	struct buffer text; /* of the last record found, if it was checked */
	struct record_size size; /* likewise */
	struct log_stretch header; /* what the last one passed says */
	bool has_passed_header; /* since the last seek */
};

void seeker_free(struct seeker *seeker);

static inline uint64_t seeker_offset(const struct seeker *seeker, uint64_t position)
{
	return position >> lines_shift(&seeker->lines);
}

static inline uint64_t seeker_position(const struct seeker *seeker, uint64_t offset)
{
	return offset << lines_shift(&seeker->lines);
}

/* The next record that starts and ends before `end_position`. */
bool seeker_next(struct seeker *seeker, uint64_t end_position, struct log_mark *record);

/* The same, after a seek. */
bool seeker_from(struct seeker *seeker, uint64_t position, uint64_t end_position,
		 struct log_mark *record);

/* Records come no faster than the interval, so less time between two means a step of the clock. */
bool log_marks_in_order(const struct log_mark *a, const struct log_mark *b, uint64_t interval_ms);
