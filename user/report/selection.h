/* Which part of the inputs a command wants. All zero selects everything. */
#pragma once

#include "base/options.h"
#include "report/sample.h"

/* A time as the user gave it. */
struct moment {
	enum { MOMENT_UNSET, MOMENT_UNIX, MOMENT_BEFORE_LAST } kind;
	uint64_t ms;
};

struct selection {
	struct moment from, to;
	/* Shell patterns. An empty list matches all. */
	struct string_list hosts, scopes, names, metrics;
};

/* Formulas need all of a block's fields, so it is for formats to leave metrics out. */
bool selection_has_metric(const struct selection *selection, const char *name);
