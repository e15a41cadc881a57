/* Which numbers of a sample the page draws over time. */
#pragma once

#include "lib/base/index.h"
#include "report/formats/html/timeline.h"
#include "report/read/selection.h"

#define TRACKS_MAX 64

/* A node's tracks: the figures, then what the inputs bring. Set `selection`; all else is zero. */
struct tracks {
	const struct selection *selection;
	struct index others; /* by chart, NUL and line; an item is the track's number */
	struct buffer key;
	bool overflowed;
};

/* These fill the interval that the timeline has started. */
void tracks_fill_node(struct tracks *tracks, const struct sample *sample,
		      const struct real *figures, struct timeline *line);
void tracks_fill_cores(const struct sample *sample, struct timeline *line);

/* Adds the JSON members that describe the tracks of nodes and of cores. */
void tracks_format(const struct tracks *tracks, struct buffer *out);

void tracks_free(struct tracks *tracks);
