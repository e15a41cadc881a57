/* The jobs' parts of the text report. */
#pragma once

#include "lib/base/buffer.h"
#include "report/diagnosis/diagnosis.h"

/* A row for each job; nothing if there is none. */
void job_text_list(const struct totals *totals, struct buffer *out);

/* The tables and findings of each job in `totals`. False if there is none. */
bool job_text_tables(const struct totals *totals, struct job_evidence *evidence,
		     struct buffer *out);
