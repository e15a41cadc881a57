/* Reads a planned file, and passes its selected samples on. Used by the stream alone. */
#pragma once

#include "lib/log/seek.h"
#include "report/read/coverage.h"
#include "report/read/input.h"
#include "report/read/plan.h"
#include "report/read/progress.h"
#include "report/read/stream.h"

/* What the readings of one stream share. */
struct feed {
	struct stream *stream;
	struct sink sink;
	uint64_t from_ms, to_ms;
	struct index hosts; /* of struct host_mark */
	struct coverage coverage;
	struct filter filter;
	struct progress progress;
	uint64_t done_bytes; /* of the files that are finished */
	bool is_quiet;
	bool has_caught_up; /* files opened from now on may repeat what was given */
	bool told_of_overlap, told_of_repeat, told_of_no_time;
	bool failed;
};

/* How far a host's samples have come. */
struct host_mark {
	uint64_t end_ms;
	struct file_id file;
};

struct reading {
	struct feed *feed;
	struct planned_file *file;
	struct input input;
	struct log_outline outline;
	bool may_repeat;
	/* Of its last sample. */
	const struct host_mark *mark;
	uint64_t end_ms;
	uint64_t interval_ms;
	/* For --follow: the bytes before the offset reached, to notice a file that was rewritten.
	 */
	char last_bytes[32];
};

void feed_free(struct feed *feed);

/* NULL if the file cannot be read or holds nothing selected. */
struct reading *reading_open(struct feed *feed, struct planned_file *file, bool growing);

/* Goes on to the end of what the file holds. */
void reading_advance(struct reading *reading);

/* Takes NULL. */
void reading_close(struct reading *reading);

/* Follows the plan's files until SIGINT or SIGTERM. */
void follow(struct feed *feed, struct plan *plan);
