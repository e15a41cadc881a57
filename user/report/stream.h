/* Any paths as one stream of samples: the way in for every command. */
#pragma once

#include "report/catalog.h"
#include "report/selection.h"

struct stream {
	struct string_list paths; /* files, folders, or "-" */
	const struct selection *selection;
	struct catalog *catalog; /* gets the runs and schemas; several streams may share one */
	struct sink sink;
	uint64_t sample_count; /* given so far */
};

/* Reads all it can. -1 if something was skipped or refused; the user has then been told. */
int stream_read(struct stream *stream);
