/* Two groups of repeated runs: whether their means differ by more than the runs scatter. */
#pragma once

#include "lib/base/row_writer.h"
#include "report/compare/side.h"

enum repeats_result { REPEATS_DONE, REPEATS_FAILED, REPEATS_TOO_FEW };

/* Whether the path, or a name in that folder, has a label, as a campaign's do. */
bool repeats_are_likely(const char *path);

/* Prints nothing unless each side has two runs or more. A negative tolerance is none. */
enum repeats_result repeats_compare(const struct side sides[2], enum row_format format,
				    double tolerance_percent);
