/*
 * Lists a log's stretches without decoding it. Each record says where its header is, so a log is
 * walked from its end. In the sampler's gzip members that takes a search, which is put off where
 * the first and the last member show one run. Where all that fails, the lines are scanned.
 */
#pragma once

#include "lib/log/seeker.h"

struct log_index {
	struct log_stretch *stretches; /* in the file's order; the caller frees them */
	size_t count, capacity;
	bool has_members; /* for the lines that these positions are of */
};

/* Empty if the log has no record. Moves the file's offset. */
struct log_index log_index(int fd, uint64_t size, bool is_packed);

/* The stretches of a file that was taken for one. None if they cannot be found. */
struct log_index log_index_hidden(struct seeker *seeker);
