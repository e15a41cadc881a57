/* Each host's figures, overall and at their extremes, for the text report and the page. */
#pragma once

#include "lib/log/box.h"
#include "report/analysis/figures.h"
#include "report/analysis/totals.h"

/* Below this, a figure such as the CPI is that of the idle loop. */
#define SIGNIFICANT_BUSY_PERCENT 10

/* An interval in which a figure was at its lowest or highest. */
struct extreme {
	struct real value;
	uint64_t start_ms, end_ms;
	/* A short interval's figures are noisy, and so is the CPI of an idle node. */
	bool is_significant;
	bool is_set;
};

struct host_summary {
	struct total *total;
	size_t group_size;
	struct group_runs group_runs;
	struct host_figure {
		struct real overall; /* this and the next once settled */
		bool is_significant;
		struct extreme lowest, highest;
	} figures[];
};

/* All zero is valid. The items of `hosts` are struct host_summary. */
struct summary {
	struct totals totals;
	struct index hosts;
	struct figures figures;
	struct real latest[FIGURES_MAX]; /* of the interval that was added last */
};

void summary_add(struct summary *summary, const struct sample *sample);

/* Call it before anything is shown. It sorts the hosts. */
void summary_settle(struct summary *summary);

/* Makes the host's total the present record of summary->figures. */
void summary_open(struct summary *summary, const struct host_summary *host);

void summary_free(struct summary *summary);

/* False for a figure that says little because `values`, of the same CPUs, show them idle. */
bool summary_is_significant(size_t figure, const struct real *values);

/* Adds a table of the host's figures, if it has any. A narrow one of a day has no dates. */
void summary_format_host(const struct host_summary *host, bool is_narrow, struct buffer *out);

/* Adds a row for each host and names those that stand out. False for one host, or no figures. */
bool summary_compare_hosts(struct summary *summary, struct buffer *out);

void summary_add_figure(struct box *box, struct real value);

/* Draws a box that has rows, says what the marks of its figures mean, and frees it. */
void summary_draw(struct box *box, struct buffer *out);
