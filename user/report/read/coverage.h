/* The time of each node that files have given, so that no time is given twice. */
#pragma once

#include "lib/base/index.h"
#include "report/read/plan.h"
#include "report/read/sample.h"

/* All zero is valid. */
struct coverage {
	const char *group_by; /* each group is summed alone, so each may have the same time */
	struct index nodes; /* by group, boot and host */
	struct buffer key;
};

/* False if another file has given some of this interval. Otherwise it now counts as given. */
bool coverage_claim(struct coverage *coverage, const struct sample *sample, struct file_id file);

void coverage_free(struct coverage *coverage);
