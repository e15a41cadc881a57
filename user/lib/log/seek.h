/*
 * Finds a log's stretches, and times within them, without decoding it. Each record says where its
 * header is, so a plain log is walked from its end. A packed one is judged by its first and last
 * member. Where that fails, the lines are scanned.
 */
#pragma once

#include "lib/log/decode.h"
#include "lib/log/lines.h"

#define LOG_POSITION_END UINT64_MAX

/* A plain file's positions are its bytes. A packed file cannot seek, so they are its lines. */
static inline uint64_t log_position(const struct lines *lines)
{
	return lines->gunzip ? lines->number : lines_offset(lines);
}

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
	bool is_unordered; /* its first and last record say nothing about the others */
};

struct log_index {
	struct log_stretch *stretches; /* in the file's order; the caller frees them */
	size_t count, capacity;
};

/* Empty if the log has no record. Moves the file's offset, as the next function does. */
struct log_index log_index(int fd, uint64_t size, bool is_packed);

/* A stretch's header ends at `first.position`. The records to read after it lie between these. */
struct log_range {
	uint64_t position, end_position;
};

/* For a plain log. Keeps one record before `from_ms` too, which the next counts from. */
struct log_range log_find_times(int fd, const struct log_stretch *stretch, uint64_t from_ms,
				uint64_t to_ms);
