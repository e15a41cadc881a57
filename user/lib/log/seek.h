/*
 * Finds a log's stretches, and times within them, without decoding it. Each record says where its
 * header is, so a log is walked from its end. In the sampler's gzip members that takes a search,
 * which is put off where the first and the last member show one run. Where all that fails, the
 * lines are scanned.
 */
#pragma once

#include "lib/log/decode.h"
#include "lib/log/lines.h"

#define LOG_POSITION_END UINT64_MAX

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

struct log_index {
	struct log_stretch *stretches; /* in the file's order; the caller frees them */
	size_t count, capacity;
	bool has_members; /* for the lines that these positions are of */
};

/* Empty if the log has no record. Moves the file's offset, as the next function does. */
struct log_index log_index(int fd, uint64_t size, bool is_packed);

/* The records to read, and their header. */
struct log_range {
	uint64_t position, end_position;
	uint64_t header_position, header_end_position;
};

/* For a log that can seek. Keeps one record before `from_ms` too, which the next counts from. */
struct log_range log_find_times(int fd, bool has_members, const struct log_stretch *stretch,
				uint64_t from_ms, uint64_t to_ms);

/*
 * Narrows that to the job's records, with one before and one after; or to the last record, if it
 * has none. Where the log's index is absent or does not fit the file, nothing is narrowed.
 */
struct log_range log_find_job(int fd, bool has_members, const struct log_stretch *stretch,
			      const char *job, uint64_t from_ms, uint64_t to_ms);
