/* The few numbers by which a node, or a stretch of its time, is summed up and compared. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/model/record.h"

enum figure {
	FIGURE_CPI,
	FIGURE_CLOCK,
	FIGURE_BUSY,
	FIGURE_IOWAIT,
	FIGURE_PORT_OUT,
	FIGURE_PORT_IN,
	FIGURE_IP_OUT,
	FIGURE_IP_IN,
	FIGURE_DISK_READ,
	FIGURE_DISK_WRITE,
	FIGURE_MEMORY,
	FIGURES
};

const char *figure_title(enum figure figure);

/* The smallest difference between two hosts that is worth a mention. */
double figure_noise(enum figure figure);

/*
 * The figure of one CPU, or of WHOLE_NODE. Amounts are divided among `host_count` hosts. The state
 * is STATE_ELSEWHERE if the record does not have what it takes.
 */
struct real figure_of(enum figure figure, const struct run *run, const struct record *rec, int cpu,
		      size_t host_count);

/* A record's blocks that have figures for single CPUs, so that each CPU need not search all. */
struct cores_view {
	struct record record; /* its blocks share their rows with the original's */
	int cpu_limit; /* one more than the highest */
};

void cores_view_open(struct cores_view *view, const struct record *rec);
void cores_view_close(struct cores_view *view);

/* Four digits or so; then "~" for an estimate and "*" for a part; "-" for no number. */
void figure_format(struct buffer *out, struct real value);
