/*
 * Finds times in a plain log by reading little of it. Each record says where its header is, so the
 * runs can be walked from the end; within a run, times rise and can be bisected.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Bytes that hold nothing wanted. */
struct skip {
	uint64_t from_offset;
	uint64_t to_offset;
};

struct log_outline {
	struct skip *skips; /* from the end of the file to its start; the caller frees them */
	size_t skip_count;
	size_t skip_capacity;
	size_t run_count;
	uint64_t last_ms; /* the latest end of a record */
	bool is_complete; /* otherwise `run_count` and `last_ms` cover only a part */
};

/* Keeps one record before `from_ms` too, which the next counts from. Moves the file's position. */
struct log_outline log_outline(int fd, uint64_t size, uint64_t from_ms, uint64_t to_ms);
