/* Where the trees of cgroups are mounted, and which of their directories are jobs. */
#pragma once

#include <limits.h>

#include "job_key.h"
#include "lib/base/buffer.h"
#include "lib/base/error.h"

struct cgroup_tree {
	struct tree_root root; /* its cgroup_id is 0 if the tree is not mounted, or not used */
	char mount[PATH_MAX];
};

struct job_layout {
	const char *glob; /* the user's, or NULL for the layouts of Slurm and PBS */
	int depth; /* of jobs below the root */
	struct cgroup_tree trees[JOB_TREES];
};

/* An option parser for a const char *, which it makes "" if there is no pattern. */
int option_jobs(void *target, const char *text, struct error *err);

/* `pattern` is as option_jobs() left it. */
int job_layout_init(struct job_layout *layout, const char *pattern, struct error *err);

bool job_layout_has(const struct job_layout *layout, enum job_tree tree);

/* The job's id, which is a part of `path`; NULL if that is no job. A path starts at the root. */
const char *job_layout_id(const struct job_layout *layout, const char *path);

/* Adds the whole path of a process's cgroup. `pid` 0 is ourselves. False if it has none there. */
bool job_layout_directory_of_pid(const struct job_layout *layout, enum job_tree tree, int pid,
				 struct buffer *directory);

/* The cgroup at the jobs' depth that holds a process, or NO_JOB. */
uint64_t job_layout_key_of_pid(const struct job_layout *layout, enum job_tree tree, int pid);

typedef void cgroup_visit_fn(void *context, uint64_t key, const char *path);

/* Visits each cgroup at the jobs' depth, job or not. Gives the number of those that are jobs. */
size_t job_layout_scan(const struct job_layout *layout, enum job_tree tree, cgroup_visit_fn *visit,
		       void *context);

/* The first tree that has jobs, or else the first that is mounted. */
enum job_tree job_layout_find_jobs(const struct job_layout *layout, size_t *count);

/* Says why no job is found now. */
void job_layout_explain_none(const struct job_layout *layout, struct error *err);
