/* A job's findings as text, for `explain` and `report --job`. */
#pragma once

#include "report/diagnosis/diagnosis.h"

/*
 * What was found and what to try, how its time divides, and what was clear or not checked.
 * `columns` is the terminal's width, or 0.
 */
void diagnosis_text(const struct job_case *job, int columns, struct buffer *out);

/* A line for each job. */
void diagnosis_list(const struct diagnoses *diagnoses, struct buffer *out);
