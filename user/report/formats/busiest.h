/* A table of the busiest processes, or the like: a log can name more than a text can list. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/model/record.h"

bool busiest_shows(const struct block *block);

/* Its columns are those of the scope's panel or its ranked_by, and the first of them orders the
 * rows. */
void busiest_add(struct buffer *out, const struct record *rec);
