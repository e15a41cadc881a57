/*
 * The jobs that run or have just ended. A source gets the one table from source_job_table(); its
 * BPF programs find a task's key with bpf/job_lookup.h. Nothing here depends on a source.
 */
#pragma once

#include "lib/base/child.h"
#include "lib/base/cpuset.h"
#include "lib/base/index.h"
#include "sampler/jobs/cgroup_watch.h"

/*
 * In one record: those running, and those that have ended since the record before. While writing
 * fails there can be twice as many, with two blocks each, and the recorder keeps them all.
 */
#define JOBS_MAX 2000

/* A process that has not yet run, and that with its descendants is the only job. */
struct job_command {
	struct child child;
	const char *id;
	struct cpuset cpus; /* its affinity at the start */
	/* For usage.c: the cgroup above it that has the lowest CPU quota, and its last reading. */
	char quota_directory[PATH_MAX];
	uint64_t throttled_us;
};

/* A cgroup at the depth of jobs, or the command. */
struct job {
	uint64_t key;
	char *directory; /* of its cgroup; "" for a command */
	const char *path; /* the end of `directory`, from the root of the tree */
	const char *id; /* NULL if it is no job, or is refused */
	unsigned attempt; /* above 1 if it began while an ended job with its id was still held */
	uint64_t start_ms; /* Unix time; 0 if it was there before us */
	uint64_t end_ms; /* 0 while it is there, or if we did not see it go */
	uint64_t start_ns, end_ns; /* monotonic; 0 and UINT64_MAX likewise */
	void *data; /* the listener's */
	void (*free_data)(void *data);
	bool is_refused; /* a job past JOBS_MAX */
	bool was_scanned;
};

static inline bool job_has_ended(const struct job *job)
{
	return job->end_ns != UINT64_MAX;
}

struct job_table {
	struct job_layout layout;
	struct job_command *command; /* or NULL */
	struct cgroup_watch watch;
	struct index cgroups; /* each a struct job, by key */
	size_t job_count;
	size_t refused_count;
	/*
	 * May be set by the one source that must read a job's files before they are removed. `job`
	 * is NULL for JOB_TASK_MOVED, which comes at most once an update.
	 */
	void (*listen)(void *listener, struct job *job, const struct cgroup_event *event);
	void *listener;
	/* A source whose counts end before the sample does lowers this, to keep later jobs. */
	uint64_t counted_ns;

	/* The rest is private. */
	enum job_tree tree; /* the one that is followed */
	struct index retired; /* ended and counted, but their record may not be written yet */
	size_t unlogged_count; /* of those, the ones whose record is known to have failed */
	bool is_logged;
	bool task_moved;
};

/* `pattern` is as option_jobs() left it, or NULL. `command` may be NULL. NULL on failure. */
struct job_table *job_table_new(const char *pattern, struct job_command *command,
				struct error *err);
void job_table_free(struct job_table *table);

/* Takes in the kernel's events. Call it after keys were collected, so that all are known. */
void job_table_update(struct job_table *table);

/* Says that the command is about to start (JOB_MADE), or that it has ended (JOB_REMOVED). */
void job_table_note_command(struct job_table *table, enum cgroup_event_kind kind);

/* NULL if that is no job. The job is valid until the sample ends. */
struct job *job_table_find(const struct job_table *table, uint64_t key);

/* The job of a process, by its id in our /proc. NULL if it has none or has gone. Reads a file. */
struct job *job_table_find_pid(const struct job_table *table, int pid);

/* Around each sample. `is_logged` says that all earlier samples have been written. */
void job_table_begin_sample(struct job_table *table, uint64_t now_ns, bool is_logged);
void job_table_end_sample(struct job_table *table);
