/* The few numbers by which a node, or a stretch of its time, is summed up and compared. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define FIGURES_MAX 40

/*
 * A figure is worked out for each block of its scope that has the fields and counts towards the
 * node (layers.h). The results combine as the formula's first field does across devices. Over
 * more than one interval, a level stands for its time-weighted mean.
 */
struct figure {
	const char *name; /* with the unit, it makes the title: "IP out [MB/s]" */
	const char *unit; /* or NULL */
	const char *scope;
	const char *formula; /* over `time` and the fields' names */
	const char *per; /* for a ratio: the sums of both formulas are divided. Or NULL */
	const char *plain_formula,
		*plain_per; /* for blocks that lack fields of those two; or NULL */
	const char *metric; /* in place of a formula: a group's metric of this name */
	double noise; /* the smallest difference between two hosts that is worth a mention */
	bool is_headline; /* for views with little room. The first that hosts have ranks them */
	bool is_activity; /* the share of time in which the CPUs work, in percent */
	bool is_cost; /* higher is worse, so a low one never stands out */
	bool needs_activity; /* it says little of idle CPUs */
	bool has_core_map;
	const char *chart, *line; /* if it shares a chart, that one's name and its own there */
	const char *peak_of; /* the name of the figure whose highest fine step this is; or NULL */
	const char *long_name; /* where there is room; or NULL */
	/* Where a record lacks the figure, each block of this scope is charted by the formula. */
	const char *fallback_scope;
};

/* Everywhere else a figure is known by its index here. */
extern const struct figure figure_table[];
extern const size_t figure_count;
