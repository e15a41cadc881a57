/* What `explain` finds in the last few records, in a line for each job. */
#pragma once

#include "report/top/history.h"

#define JOB_NOTE_RECORDS 10

/* Gives `notes` a text, which the caller frees, under the id of each job that has a finding. */
void job_notes_find(const struct history *history, struct index *notes);
