/* What a job's cgroups say of memory, I/O, CPUs and throttling. Each needs its controller. */
#pragma once

#include "lib/base/cpuset.h"
#include "lib/base/error.h"
#include "lib/model/value.h"
#include "sampler/jobs/job_table.h"

struct job_usage {
	struct value memory_bytes, peak_bytes, limit_bytes;
	struct value read_bytes, write_bytes; /* since the cgroup was made */
	struct value throttled_us; /* likewise */
	struct value quota_millicpus;
	struct cpuset cpus; /* empty unless it was given some */
};

/* False, with the cause and cure, if the node lacks one of the controllers. */
bool job_usage_has_controllers(const struct job_layout *layout, struct error *err);

void job_usage_init(struct job_usage *usage);

/* What cannot be read stays as it was. False if the cgroup is gone. `text` is working memory. */
bool job_usage_read(struct job_usage *usage, const struct job_table *table, const struct job *job,
		    struct buffer *text);
