/* Any paths as one stream of samples: the way in for every command. */
#pragma once

#include "lib/log/catalog.h"
#include "report/read/selection.h"
#include "report/read/step_reader.h"

/* Samples come host by host, in the order of its timeline, each moment once. Pipes come last. */
struct stream {
	struct string_list paths; /* files, folders, or "-" */
	const struct selection *selection;
	struct catalog *catalog; /* gets the runs and schemas; several streams may share one */
	struct sink sink;
	/* These may be left zero. */
	bool follow; /* goes on until SIGINT or SIGTERM, or the end of a pipe */
	enum steps_wanted steps; /* the fine steps, as samples that have `step` */
	const char *output_path; /* nothing is read if this is among the inputs */
	const char *group_by; /* the keys by which the sink sums; see grouping.h */
	bool hide_progress; /* may be set at any time, as when the sink writes to the terminal */
	bool is_quiet; /* the files were read before, and what is wrong in them was told */
	/* Results. */
	size_t host_count; /* known before the first sample, but for pipes */
	uint64_t sample_count; /* given so far */
	bool has_steps; /* if they are wanted: a selected record had some */
	enum miss miss; /* of what the selection left out */
};

/* Reads all it can. -1 if something was skipped or refused; the user has then been told. */
int stream_read(struct stream *stream);
