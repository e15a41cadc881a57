/*
 * A line an interval on the terminal. The reader makes them, without privilege, from a copy of the
 * log in a pipe. A terminal that stalls loses lines, and delays no sample.
 */
#pragma once

#include "lib/base/child.h"
#include "lib/log/encode.h"

/* All zero is valid, and shows nothing. */
struct viewer {
	struct child reader;
	int fd;
	struct buffer unsent;
};

/* Call it before starting threads or blocking signals. */
int viewer_start(struct viewer *viewer, struct error *err);

/* False if the reader has gone, as it does with the terminal. */
bool viewer_show(struct viewer *viewer, const struct log_entry *entry);

/* Waits until the last line is on the terminal. */
void viewer_stop(struct viewer *viewer);
