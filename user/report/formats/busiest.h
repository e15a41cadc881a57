/* A table of the busiest processes, or the like: a log can name more than a text can list. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/model/record.h"

bool busiest_shows(const struct block *block);

/* The value of its scope's ranked_by; 0 for a block of any other scope. */
double busiest_weight(const struct block *block);

/* Adds a table for each scope that is ranked, with the first columns of its panel. */
void busiest_add(struct buffer *out, const struct record *rec);
