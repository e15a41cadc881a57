/* A row for each host, all of one moment. Only the hosts that show, or are sorted, are read. */
#pragma once

#include "report/top/archive.h"
#include "report/top/screen.h"

/* All zero is valid, and shows each host's newest record by name. */
struct fleet_view {
	uint64_t time_ms; /* 0 for the newest */
	int order; /* 0 for names, else the column of a figure, from 1 */
	const char *selected; /* a host's name; NULL for the first, until it is drawn */
	int move; /* rows by which the selection is yet to move */
	size_t scroll;
	uint64_t figures; /* the columns; they stay once they have come */
	struct index rows; /* what has been read, by host */
};

void fleet_view_draw(struct fleet_view *view, struct archive *archive, const char *filter,
		     struct area area);

/* Call it when the time has changed. */
void fleet_view_forget(struct fleet_view *view);
