/* The lines of likwid-perfctr -t: headings for the CPUs and each group, then a line an interval. */
#pragma once

#include "report/import/likwid_run.h"

/* All zero is valid. */
struct likwid_timeline {
	struct cells cells;
	struct likwid_table cpus; /* has only columns */
	struct likwid_table **groups; /* a row for each name of the group's heading */
	size_t group_count, group_capacity;
	long double total_s; /* of the line before */
	bool had_line;
};

/* False if the line is not of a timeline. */
bool likwid_timeline_take_line(struct likwid_timeline *timeline, struct likwid_run *run,
			       struct span line);

/* True for the first line of a timeline. */
bool likwid_timeline_starts(struct span line);

void likwid_timeline_free(struct likwid_timeline *timeline);
