/* Finds times and jobs within a stretch of a log, without decoding the rest. These move `fd`. */
#pragma once

#include "lib/log/stretches.h"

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
