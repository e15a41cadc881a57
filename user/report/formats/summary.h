/* The closing part of the text report: one host's summary, or many hosts side by side. */
#pragma once

#include "report/analysis/figures.h"
#include "report/analysis/totals.h"

/* An interval in which a figure was at its lowest or highest. */
struct extreme {
	struct real value;
	uint64_t start_ms, end_ms;
	/* A short interval's figures are noisy, and so is the CPI of an idle node. */
	bool is_significant;
	bool is_set;
};

struct host_summary {
	const struct total *total;
	size_t group_size;
	struct extreme lowest[FIGURES], highest[FIGURES];
};

/* All zero is valid. The items of `hosts` are struct host_summary. */
struct summary {
	struct totals totals;
	struct index hosts;
	struct real latest[FIGURES]; /* of the interval that was added last */
};

/* The CPI of a node or CPU that is less busy than this says little. */
#define TELLING_BUSY_PERCENT 10

void summary_add(struct summary *summary, const struct sample *sample);

/* Call it before anything is shown. It sorts the hosts. */
void summary_settle(struct summary *summary);

void summary_free(struct summary *summary);

/* Over all of the host's intervals. */
struct real summary_figure(const struct host_summary *host, enum figure figure);

/* Adds a table of the host's figures, if it has any. */
void summary_format_host(const struct host_summary *host, struct buffer *out);

/* Adds a row for each host and names those that stand out. False if they have no figures. */
bool summary_compare_hosts(const struct summary *summary, struct buffer *out);

/* Adds only the lines that name them, each "Heading: who, why". Returns the worst, or NULL. */
const struct host_summary *summary_name_suspects(const struct summary *summary, struct buffer *out);

/* Says what figure_format's marks mean, for the bits of enum state that are set. */
void summary_explain_marks(unsigned states, struct buffer *out);
