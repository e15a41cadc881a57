/* The lines of likwid-perfctr -t: headings for the CPUs and each group, then a line an interval. */
#pragma once

#include "report/import/likwid_run.h"

#define LIKWID_TIMELINE_GROUPS_MAX 127

/* All zero is valid. */
struct likwid_timeline {
	struct cells cells;
	struct likwid_table cpus; /* has only columns */
	struct likwid_group *groups[LIKWID_TIMELINE_GROUPS_MAX]; /* NULL until it has names */
	size_t heading_count;
	long double total_s; /* of the line before */
	bool lost_time; /* of the line before, so the next interval's length is unknown */
	bool had_line;
};

bool likwid_timeline_recognises(struct span head);

/* False if the line is not of a timeline. */
bool likwid_timeline_take_line(struct likwid_timeline *timeline, struct likwid_run *run,
			       struct span line);

void likwid_timeline_free(struct likwid_timeline *timeline);
