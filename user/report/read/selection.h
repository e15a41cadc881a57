/* Which part of the inputs a command wants. All zero selects everything. */
#pragma once

#include "lib/base/index.h"
#include "lib/base/options.h"
#include "report/read/moment.h"
#include "report/read/sample.h"

struct selection {
	/* An interval is selected if its middle lies from `from` up to `to`. */
	struct moment from, to;
	/* Names or shell patterns in any case, or lists of them with commas. Empty matches all. */
	struct string_list hosts, scopes, names, metrics;
	struct string_list labels; /* each is KEY=PATTERNS or KEY:PATTERNS, and all must match */
	const char *job; /* only the records that have this job, and no other job's rows */
	bool feeds_figures; /* blocks of other scopes and metrics are kept too: see figure_rows.h */
	bool node_only; /* the CPUs' rows are summed into the node's */
};

#define SELECTED(offset, member) ((offset) + offsetof(struct selection, member))

/* The rows of an option table for a struct selection at this offset. */
/* clang-format off */
#define SELECTION_OPTIONS(offset) \
	{ 0, "host", "PATTERN", "only these hosts", option_list, SELECTED(offset, hosts) }, \
	{ 0, "scope", "PATTERN", "only these scopes, as counter,port", option_list, \
	  SELECTED(offset, scopes) }, \
	{ 0, "name", "PATTERN", "only these groups, interfaces, ports or disks", option_list, \
	  SELECTED(offset, names) }, \
	{ 0, "metric", "PATTERN", "only these metrics, as CPI or '*_bytes'", option_list, \
	  SELECTED(offset, metrics) }, \
	{ 0, "node-only", NULL, "no rows for single CPUs", option_flag, \
	  SELECTED(offset, node_only) }
/* clang-format on */

/* Why something was left out, in the order of the checks. The last that is met says the most. */
enum miss { MISS_NONE, MISS_HOST, MISS_TIME, MISS_JOB, MISS_SCOPE, MISS_NAME, MISS_METRIC };

static inline void miss_note(enum miss *last, enum miss met)
{
	*last = met > *last ? met : *last;
}

const char *miss_option(enum miss miss);

void selection_free(struct selection *selection);

bool selection_has_host(const struct selection *selection, const char *host);
bool selection_has_scope(const struct selection *selection, const char *scope);
bool selection_has_path(const struct selection *selection, const char *path);

/* Formulas need all of a block's fields, so it is for formats to leave metrics out. */
bool selection_has_metric(const struct selection *selection, const char *name);

/* Applies a selection to record after record. Set `selection`; all else starts as zero. */
struct filter {
	const struct selection *selection;
	bool keeps_cpus; /* node_only is left to a later filter */
	struct index verdicts; /* of enum miss, by schema */
	struct record view;
};

/* The selected blocks, valid until the next call. NULL, with `*miss` noted, if there are none. */
const struct record *filter_record(struct filter *filter, const struct record *rec,
				   enum miss *miss);

void filter_free(struct filter *filter);

/* An option parser for `labels`. */
int option_label(void *target, const char *text, struct error *err);
