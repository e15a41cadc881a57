/* How reports present a scope. One that has no row in scopes.c gets the plain treatment. */
#pragma once

#include <stdbool.h>

#define PANEL_COLUMNS_MAX 12

struct scope {
	const char *name;
	const char *title; /* over its table in the page; NULL for its name */
	const char *series; /* in the names of Prometheus's series; NULL for its name */
	/* Its blocks share one set of LIKWID's tables under this name. Their metrics have no rows.
	 */
	const char *shared_table;
	/* Its fields may be missing on a healthy node, but for events and this one. Or NULL. */
	const char *needed_field;
	/* The fields in its panel of top. The first orders the rows. */
	const char *panel[PANEL_COLUMNS_MAX];
	/* The field by which the text and the page pick a few of its many blocks. Or NULL. */
	const char *ranked_by;
	/* A pattern, as for FNM_EXTMATCH, for the counts that are 0 on a healthy node. Or NULL. */
	const char *alarms;
	/* Its blocks are who runs on the node. */
	bool is_workload;
	/* Each block is a job's own row; or is named after a job, and has a row for each CPU. */
	bool is_job, is_job_detail;
	/* Its times come from polling, so a scaled value is normal and raises no doubt. */
	bool is_polled;
	/* Each block is a group of events: it has LIKWID's tables, and its metrics have charts. */
	bool is_group;
	/* With --fine and --peaks, its rows are divided into steps. All its fields are counts. */
	bool has_steps;
	/* After missed readings, a partial row counts from where the gap began. */
	bool reaches_back;
	/* In the page, each block has a table of its own. */
	bool has_table_each;
	/* Its blocks are named JOB/..., so --job leaves out those of other jobs. */
	bool starts_with_job;
};

/* Ends with a zero row. */
extern const struct scope scopes[];

/* The zero row if it has none. */
const struct scope *scope_find(const char *name);
