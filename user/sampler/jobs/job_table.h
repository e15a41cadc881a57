/* The jobs that run or have just ended, and the other cgroups at their level. */
#pragma once

#include "sampler/jobs/tracker.h"
#include "sampler/jobs/usage.h"

/*
 * In one record: those running, and those that have ended since the record before. While writing
 * fails there can be twice as many, with two blocks each, and the recorder keeps them all.
 */
#define JOBS_MAX 2000

struct job {
	char *directory;
	const char *id; /* a part of `directory` */
	uint64_t cgroup_id;
	uint64_t start_ms; /* Unix time; 0 if it was there before us */
	uint64_t end_ms; /* 0 while it is there, or if we did not see it go */
	uint64_t start_ns, end_ns; /* monotonic; 0 and UINT64_MAX likewise */
	struct value owner;
	uint64_t owner_busy_ns; /* of the cell that named the owner */
	struct job_usage usage;
	bool has_final_usage; /* read after its last task had gone */
	struct value logged_read_bytes, logged_write_bytes;
	/* Of the present interval. */
	struct block cpu_times;
	struct value counts[]; /* as in the job's schema */
};

struct job_table_entry {
	uint64_t cgroup_id;
	struct job *job; /* NULL if it is none, or is refused */
	bool is_refused; /* a job past JOBS_MAX */
	bool is_gone;
	bool was_scanned;
};

struct job_table {
	const struct job_layout *layout;
	struct tracker *tracker;
	size_t field_count;
	struct job_table_entry *entries; /* by cgroup id */
	size_t count, capacity;
	size_t job_count;
	size_t dropped_count; /* jobs, by the last job_table_drop_ended() */
	size_t unlogged_count; /* dropped earlier, into records that could not be written */
	size_t refused_count;
	struct buffer text;
};

/* Makes the job table agree with the tree: at the start, and after events were lost. */
void job_table_scan(struct job_table *table);

/* A struct tracker_config's `take_event`. */
void job_table_take_event(void *table, const struct cgroup_event *event, const char *path);

/* NULL if that cgroup is no job. */
struct job *job_table_find(const struct job_table *table, uint64_t cgroup_id);

/* Forgets the cgroups that are gone, but no job that ended after `counted_ns`. */
void job_table_drop_ended(struct job_table *table, uint64_t counted_ns);

void job_table_free(struct job_table *table);

/* Takes `directory` over. */
struct job *job_new(char *directory, size_t id_offset, size_t field_count);
void job_free(struct job *job);
