/* The files under user/lib/pmu/data, which are built into the program. */
#pragma once

#include "lib/base/span.h"

struct data_file {
	struct span name; /* without folder and ending */
	struct span text;
};

/* Moves to the next file of `folder`; all zero is before the first. False after the last. */
bool data_next(const char *folder, struct data_file *file);

/* By name, in any case. */
bool data_find(const char *folder, struct span name, struct data_file *file);
