/*
 * A record's INDEX line: the jobs of all records since an earlier one, and the way back to that.
 * The spans are powers of two, as in a Fenwick tree, so a few steps lead from any record to the
 * first under its header. docs/log-format.md describes the line.
 */
#pragma once

#include "lib/base/buffer.h"
#include "lib/model/record.h"

#define JOB_INDEX_START "INDEX "

/* Of a record: its number, and where it starts under its header and in the file. */
struct index_place {
	uint64_t sequence, text_offset, file_offset;
};

struct job_times {
	uint64_t number; /* as job_number_of */
	uint64_t first_ms, last_ms;
};

struct job_times_list {
	struct job_times *items;
	size_t count, capacity;
};

struct index_span {
	struct index_place last; /* of its records */
	uint64_t record_count; /* 0 for one that is not joined any more */
	size_t end_job; /* its jobs follow those of the span before, up to this one */
};

/* The writer's. All zero is valid. */
struct job_index {
	bool is_wanted;
	struct index_span spans[64];
	size_t span_count;
	struct job_times_list jobs;
	/* Of the record being written. */
	struct buffer line;
	struct index_span next;
	struct job_times_list next_jobs;
	size_t kept_count; /* of the spans, before it */
};

/* Call it for each header. A run that counts no jobs gets no index. */
void job_index_start(struct job_index *index, const struct run *run);

/* The record's line, which may be empty. Call job_index_commit once the record is written. */
struct span job_index_line(struct job_index *index, const struct record *rec,
			   struct index_place place);
void job_index_commit(struct job_index *index);

void job_index_free(struct job_index *index);

/*
 * Reads the line of a record that ends at `end_ms`. Widens `job` by the times given for its number.
 * The offsets of `back` are distances. False if the line is not valid.
 */
bool job_index_decode(struct span line, uint64_t end_ms, struct index_place *back,
		      struct job_times *job);
