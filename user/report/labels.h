/* Labels in the parts of a path, as in NN:16-PPN:8-API:MPIIO/ or NN:16#API:POSIX.txt. */
#pragma once

#include "base/span.h"

/* Goes through a path's labels. Start with `rest` set to the path and all else zero. */
struct labels {
	struct span rest;
	struct span part;
	struct span key, value; /* of the present label */
};

bool labels_next(struct labels *labels);

/* Finds the last label with this key, in any case. */
bool labels_find(const char *path, struct span key, struct span *value);
