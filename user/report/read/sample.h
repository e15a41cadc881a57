/* A record with what is known about its origin: what inputs give and formats take. */
#pragma once

#include "lib/model/record.h"

/* Where a record of our own log lies in its boot. What is unknown is 0. */
struct stamp {
	uint64_t start_ns, run_start_ns; /* by the monotonic clock */
	uint64_t opening_ticks, closing_ticks; /* a rough uptime, for logs that lack that clock */
};

/* The runs of which a group is the mean. What is unknown is NAN. */
struct group_runs {
	size_t count;
	double spread_s; /* the standard deviation of their times */
	double speedup; /* the baseline's mean time over theirs */
};

struct step_reader;

struct sample {
	/* The run and the blocks' schemas belong to the catalog, and may be kept. */
	const struct run *run;
	/* Valid during the call alone. Its start_ms and end_ms are 0 where the input has no time.
	 */
	const struct record *record;
	/* The counts are totals since boot, read at end_ms. They are no interval, and never summed.
	 */
	bool since_boot;
	/* Or NULL. Has the record's blocks, with how far each value may be off by a tool's
	 * rounding. */
	const struct record *rounding;
	/* Or 0. Which of a tool's tables it has; see origin_table. It then has `rounding` too. */
	unsigned tables;
	bool is_to_the_second; /* its times were rounded down */
	bool starts_command; /* the first of one call of perf stat; a file may hold several */
	uint64_t sequence; /* its number in its run, from 1; 0 unless it is from our own log */
	struct stamp stamp;
	/* An interval's fine steps, not yet decoded, and its length as it was logged. May be empty.
	 */
	struct span steps_text;
	uint64_t steps_elapsed_ns;
	struct step_reader *step; /* NULL unless it is one fine step; see step_reader.h */
	size_t group_size; /* with --group-by, how many hosts it sums; else 0 */
	struct group_runs group_runs;
	/* The next are set by the stream, and valid during the call alone. */
	const char *host; /* the run's host; with --group-by and in its totals, the group */
	const char *path;
	const struct record *unselected; /* as it was logged: all blocks, and all its time */
	uint64_t cpus_key; /* differs if other CPUs were counted, which --node-only would hide */
	/* How it stands to the samples that its host has given before. */
	bool starts_run;
	bool takes_over; /* it starts a run that overlapped with the one before */
	bool follows_gap;
	/* The catalog's, or NULL. In the end: the host's last records had nothing that is selected.
	 */
	const bool *goes_on_unselected;
	bool is_late; /* it belongs before one of them */
	uint64_t lost_ms; /* the time just before it whose records its run lacks */
	uint64_t found_ms; /* how much of such time it covers */
};

/* In a campaign, a new run of a host's sampler, or of perf, is a new measurement. */
static inline bool sample_starts_repeat(const struct sample *sample)
{
	return sample->starts_command ||
	       (sample->sequence && sample->starts_run && !sample->takes_over);
}

/* Where samples go. */
struct sink {
	void (*take)(void *context, const struct sample *sample);
	/* Called when the inputs have nothing more for the moment. May be NULL. */
	void (*pause)(void *context);
	void *context;
	/*
	 * A sink that only sums each host may have these. `split` gives a sink for some hosts
	 * alone, which another thread then fills, or else all zero. `join` takes its context back.
	 */
	struct sink (*split)(void *context);
	void (*join)(void *context, void *part);
};
