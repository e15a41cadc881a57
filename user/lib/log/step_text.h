/* A record's fine steps as its FINE, TICKS and STEPS lines. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/model/steps.h"

#define LOG_STEPS_START "FINE"

/* What the sampler may plan for, so that a record and its lines stay within a reader's limits. */
#define LOG_STEP_VALUES_MAX 2000000
#define LOG_ROW_STEP_VALUES_MAX 400000

/*
 * `wall_offset_ns` turns monotonic into Unix time. If `steps` are not those of `rec`, the lines
 * say that its steps are lost; and so they do for each row that would make the record too long.
 */
void step_text_encode(const struct steps *steps, const struct record *rec, uint64_t wall_offset_ns,
		      struct buffer *out);

/* Reads the first line into `steps`, and takes it off `text`. */
bool step_text_decode_start(struct span *text, struct steps *steps, uint64_t *wall_offset_ns);

/*
 * Reads the rest, after steps_begin(). Lines of rows that the record lacks are skipped. False if a
 * line is not valid, is beyond a limit, or does not add up to its row.
 */
bool step_text_decode(struct span text, struct steps *steps);
