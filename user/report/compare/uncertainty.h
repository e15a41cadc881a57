/* How far a side's values may be off, by its tool's rounding and by the alignment of the two. */
#pragma once

#include "report/compare/flatten.h"

/* Also puts CPU time as the other side gives it in the place of the ticks. */
void entries_set_uncertainty(struct entries *entries, const struct side *side);
