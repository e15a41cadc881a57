/* A source of numbers: one file, and one row in the table in sources/sources.c. */
#pragma once

#include "lib/base/cpuset.h"
#include "lib/base/error.h"
#include "lib/base/options.h"
#include "lib/model/record.h"
#include "lib/model/snapshot.h"

struct counted_cpus;
struct job_command;
struct job_table;
struct task_watch;
struct steps;
struct traffic_readings;

/* What sources offer to those after them in the table. */
struct source_shared {
	struct counted_cpus *cpus; /* NULL where the source of counters is off */
	const struct traffic_readings *traffic; /* NULL unless packets get fine steps */
	struct job_table *job_table; /* see source_job_table() */
	struct task_watch *task_watch; /* see source_task_watch() */
};

/* Sets of sources, with a bit for each row of the table. */
struct source_choice {
	uint32_t with, without, only;
	uint32_t unannounced; /* left out without a message, if they cannot work */
};

/* What the user asked to have measured. */
struct source_config {
	uint64_t interval_ns;
	uint64_t fine_ns, peaks_ns; /* the steps of --fine and --peaks; 0 without */
	struct string_list groups;
	struct string_list interfaces; /* empty for the default; may be "none" */
	struct string_list ports; /* empty for all; may be "none" */
	struct cpuset cpus; /* empty for all */
	const char *jobs; /* NULL without --jobs; else its pattern, which may be "" */
	struct job_command *command; /* the only job, in place of cgroups; or NULL */
	bool user_only;
	const char *root; /* see source_root(); may be NULL */
	struct source_choice choice;
	struct source_shared *shared; /* filled in by sources_open() */
};

/* For `interfaces` and `ports`. */
static inline bool list_is_none(const struct string_list *list)
{
	return list->count == 1 && span_is_any_case(span_of(list->items[0]), "none");
}

/* One reading of all sources. Times are of the monotonic clock. */
struct sampling {
	uint64_t now_ns;
	uint64_t previous_ns; /* of the sample before; 0 in the first, whose record is dropped */
	uint64_t unlogged_ns; /* where the log ends: previous_ns, or earlier while writing fails */
	uint64_t boundary_ns; /* when the CPUs' ticks were due; 0 for a sample off the schedule */
	uint64_t deadline_ns; /* no source waits for a device beyond this */
	uint64_t lost_records; /* since the sample before */
	uint64_t forced_reads; /* sources add theirs */
	uint64_t recursion_misses; /* likewise */
	struct record *record; /* takes the differences since the sample before */
	struct snapshot *snapshot;
	const struct steps *steps; /* of the record, if a source has fine steps for the log */
};

/* How the sampler and the CPUs' ticks keep in step. */
struct phase {
	bool wanted; /* a tick must be set again, which can be done only at a boundary */
	uint64_t spread_ns; /* the last CPU's tick is due this long after a boundary */
};

/* Takes one line of `bpfsample check`. `problem` is NULL where the ability works. */
struct checklist {
	void (*add)(struct checklist *list, const char *ability, const char *finding,
		    const struct error *problem);
};

/* From `open`, with `err` filled: the node has no such thing. Only one who named it is told. */
#define SOURCE_ABSENT (-2)

/* Only name, open, sample and close are required. */
struct source_ops {
	const char *name; /* as in --with */
	const char *ability; /* under which `check` shows a failure to open; by default the name */

	/*
	 * Adds its schemas to `run`; both arguments outlive the source. `*state` is closed even
	 * after a failure. Left NULL on success, it means that there is nothing to measure.
	 * A failure stops the sampler only if the user named this source.
	 */
	int (*open)(const struct source_config *cfg, struct run *run, void **state,
		    struct error *err);

	/* Says what the user should know. Called once the start can no longer fail. */
	void (*announce)(void *state);

	/* Starts slow queries, so that they run while the other sources are read. */
	void (*request)(void *state, const struct sampling *sample);

	/* Marks what it cannot read as missing. Allocates only if the node has changed. */
	void (*sample)(void *state, struct sampling *sample);

	/* Called once all sources have been sampled. */
	void (*finish)(void *state);

	/* Called between samples when a descriptor given to notify_when_readable() is readable. */
	void (*notified)(void *state);

	/* Called at a boundary, while the struct phase that `phase` returns asks for it. */
	void (*set_phase)(void *state, uint64_t boundary_ns);
	struct phase (*phase)(void *state);

	/* Says what the open source can and cannot measure here, after two samples. */
	void (*check)(void *state, struct checklist *list);

	void (*close)(void *state);
};

/* Makes `fd` non-blocking, and has it wake the sampler for the sources' `notified`. */
int notify_when_readable(int fd);

/* The job table, which is started for the first source that asks. NULL on failure. */
struct job_table *source_job_table(const struct source_config *cfg, struct error *err);

/* Likewise the watch of all threads. Only the first source that asks can time waits for I/O. */
struct task_watch *source_task_watch(const struct source_config *cfg, bool times_io_waits,
				     struct error *err);

/* What goes before each path in /proc or /sys that a source reads: "", or the folder of --root. */
const char *source_root(void);
void source_set_root(const char *folder);

/* Opens such a path, with O_CLOEXEC. Fails with errno set. */
int source_open_file(const char *path, int flags);
