/* Quoting names for CSV and for time series databases, so that none is taken for syntax. */
#pragma once

#include "lib/base/buffer.h"

/*
 * One cell. What a spreadsheet would take for a formula gets a ' in front. Bytes that are not UTF-8
 * become U+FFFD.
 */
void quote_csv(struct buffer *out, const char *text);

/*
 * A database merges series whose names are the same, so these two keep all names apart: a byte that
 * cannot be written becomes %xx.
 */

/* The value of a label, with its quotes. */
void quote_prom(struct buffer *out, const char *text);

/* A measurement, tag or field key. */
void quote_influx(struct buffer *out, const char *text);
