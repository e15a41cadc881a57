/* Two groups of repeated runs: whether their means differ by more than the runs scatter. */
#pragma once

#include "lib/base/row_writer.h"
#include "lib/log/catalog.h"
#include "report/analysis/figure_rows.h"

enum repeats_result { REPEATS_DONE, REPEATS_FAILED, REPEATS_TOO_FEW };

struct repeats_request {
	const char *paths[2];
	const struct selection *selection;
	struct catalog *catalog;
	struct figure_rows *figures;
	enum row_format format;
	double tolerance_percent; /* negative for none */
};

/* Whether the path, or a name in that folder, has a label, as a campaign's do. */
bool repeats_are_likely(const char *path);

/* Prints nothing unless each side has two runs or more. */
enum repeats_result repeats_compare(const struct repeats_request *request);
