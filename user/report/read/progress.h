/* A line on the terminal that says how far long work has come. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct progress {
	bool is_wanted;
	bool is_shown;
	uint64_t total_bytes; /* 0 if unknown */
	uint64_t due_ns;
};

void progress_start(struct progress *progress, uint64_t total_bytes);
void progress_update(struct progress *progress, uint64_t done_bytes);

/* Removes the line for good. */
void progress_end(struct progress *progress);
