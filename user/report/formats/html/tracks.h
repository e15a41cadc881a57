/* Which numbers of a sample the page draws over time. */
#pragma once

#include "lib/base/index.h"
#include "lib/base/json.h"
#include "report/analysis/figures.h"
#include "report/formats/html/timeline.h"
#include "report/read/selection.h"

/* Beside the figures. */
#define OTHER_TRACKS_MAX 53

/* A node's tracks: the figures, then what the inputs bring. Set `selection`; all else is zero. */
struct tracks {
	const struct selection *selection;
	uint64_t figures_seen[2]; /* in intervals, and in fine steps */
	struct index others; /* of struct track, by chart, NUL and line */
	struct buffer key;
	bool overflowed;
};

/* These fill the interval that the timeline has started. `figures` has its record open. */
void tracks_fill_node(struct tracks *tracks, const struct sample *sample, struct figures *figures,
		      const struct real *values, struct timeline *line);
void tracks_fill_cores(const struct figures *figures, struct timeline *line);

/* How many of a node's tracks are in use. */
size_t tracks_count(const struct tracks *tracks, bool in_steps);

/* Adds the members that describe the tracks of nodes and of cores. */
void tracks_format(const struct tracks *tracks, struct json *json);

void tracks_free(struct tracks *tracks);
