/* Where the cgroup v2 tree is mounted, and which of its directories are jobs. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "lib/base/error.h"

struct job_layout {
	const char *glob; /* the user's, or NULL for the layouts of Slurm and PBS */
	int depth; /* of jobs below the root */
	uint64_t root_id;
	char mount[PATH_MAX];
};

/* An option parser for a const char *, which it makes "" if there is no pattern. */
int option_jobs(void *target, const char *text, struct error *err);

/* `pattern` is as option_jobs() left it. */
int job_layout_init(struct job_layout *layout, const char *pattern, struct error *err);

/* The job's id, which is a part of `path`; NULL if that is no job. A path starts at the root. */
const char *job_layout_id(const struct job_layout *layout, const char *path);

/* The cgroup at the jobs' depth that holds a process, or 0. */
uint64_t job_layout_key_of_pid(const struct job_layout *layout, int pid);

/* Visits each cgroup at the jobs' depth, job or not. */
void job_layout_scan(const struct job_layout *layout,
		     void (*visit)(void *context, uint64_t cgroup_id, const char *path),
		     void *context);

/* Says why no job is found now. True if none ever will be. */
bool job_layout_explain_none(const struct job_layout *layout, struct error *err);

size_t job_layout_count_jobs(const struct job_layout *layout);
