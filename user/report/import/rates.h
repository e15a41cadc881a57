/*
 * Turns the rounded rates, percentages and levels of sar and collectl into our own rows. Each form
 * of their output finds names, numbers and times; what a column means is known only here.
 */
#pragma once

#include "report/import/cells.h"
#include "report/read/input.h"
#include "report/read/periods.h"

#define RATES_NO_COLUMN (-1)

/* For averages over a time that is not stated. In 100 s, two decimals make whole counts. */
#define RATES_AVERAGES ((struct period){ 0, 100000 })

/* Set `input` and `tool`; all else starts as zero. */
struct rates {
	struct input *input;
	const char *tool;
	/* These hold for all that is yet to be given, so call rates_give before a change. */
	struct run run;
	uint64_t cpu_count; /* 0 if the file does not say */
	bool lacks_date; /* the times only order the intervals */
	bool has_milliseconds;
	struct index columns, sections, instances, schemas;
	struct index intervals; /* by their times */
	struct rate_interval {
		struct period period; /* a file may state it only after the numbers */
		struct rate_number *numbers;
		size_t count, capacity;
	} * interval; /* that numbers are added to */
	size_t held_count, given_count;
	struct rate_instance **touched;
	size_t touched_count, touched_capacity;
	const struct run *kept_run;
	struct record record, rounding;
	struct buffer key;
	struct index unread; /* the names of columns and tables that are left out */
	uint64_t unread_line_number;
};

/* A column's meaning by its name in any case, or RATES_NO_COLUMN. `section` may be empty. */
int rates_find_column(struct rates *rates, struct span section, struct span name);

/*
 * The CPU, interface or disk with this name in the column's scope. No name, "all" and "-1" are the
 * node. NULL if there can be no such.
 */
struct rate_instance *rates_find_instance(struct rates *rates, int column, struct span name);

/* Numbers now belong to this interval. One that it gets twice is averaged. */
void rates_select(struct rates *rates, struct period period);

void rates_add(struct rates *rates, struct rate_instance *instance, int column,
	       const struct shown_number *number);

/* 0 if no tool has such an interval. */
static inline uint64_t rates_interval_ms(double seconds)
{
	return seconds > 0 && seconds < 1e9 ? (uint64_t)(seconds * 1000) : 0;
}

void rates_set_host(struct rates *rates, struct span host);
void rates_set_cpu_count(struct rates *rates, struct span count);

/* For one notice at the end. It names the section instead, if that has no column of ours. */
void rates_leave_out(struct rates *rates, struct span section, struct span column);

/* Gives a sample for each interval that is held, in the order of time. */
void rates_give(struct rates *rates);

/* The same at the file's end. A file that had nothing to give is refused with the `cure`. */
void rates_finish(struct rates *rates, const char *cure);

void rates_free(struct rates *rates);
