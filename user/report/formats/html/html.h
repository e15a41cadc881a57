/* What `explain` shares of the report's page. */
#pragma once

#include "lib/base/json.h"
#include "report/diagnosis/job_case.h"

/* These add the page's text before and after its data, which are the members of one object. */
void html_open(struct json *json);
void html_close(struct json *json);

/* Adds a job's members "id", "about" and "summary", and with `in_full` its "verdicts". */
void html_add_diagnosis(struct json *json, const struct job_case *job, bool in_full);
