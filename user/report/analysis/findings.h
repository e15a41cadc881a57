/* What a job's numbers say plainly: idle cores, imbalance, memory near its limit. */
#pragma once

#include "lib/base/cpuset.h"
#include "report/analysis/job_parts.h"

/* Adds a sentence a line; nothing if there is no finding. */
void job_findings(const struct job_total *job, struct buffer *out);

/* The CPUs that the job was given on that host. */
void job_part_allocated(const struct job_part *part, struct cpuset *cpus);
