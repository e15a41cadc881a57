/* Which part of the inputs a command wants. All zero selects everything. */
#pragma once

#include "base/options.h"
#include "report/moment.h"
#include "report/sample.h"

struct selection {
	/* An interval is selected if its middle lies from `from` up to `to`. */
	struct moment from, to;
	/* Names or shell patterns in any case, or lists of them with commas. Empty matches all. */
	struct string_list hosts, scopes, names, metrics;
	struct string_list labels; /* each is KEY=PATTERNS or KEY:PATTERNS, and all must match */
	const char *job; /* only the records that have this job, and no other job's rows */
	bool node_only; /* the CPUs' rows are summed into the node's */
};

void selection_free(struct selection *selection);

bool selection_has_host(const struct selection *selection, const char *host);
bool selection_has_path(const struct selection *selection, const char *path);

/* Formulas need all of a block's fields, so it is for formats to leave metrics out. */
bool selection_has_metric(const struct selection *selection, const char *name);

/* The selected blocks: `rec` itself, or `view` filled with them. NULL if there are none. */
const struct record *selection_of_record(const struct selection *selection,
					 const struct record *rec, struct record *view);

/* An option parser for `labels`. */
int option_label(void *target, const char *text, struct error *err);
