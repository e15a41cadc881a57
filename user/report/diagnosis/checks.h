/* The findings, as a table. A new one is a row in checks.c, and a function. */
#pragma once

#include "report/diagnosis/job_case.h"

enum check_id {
	CHECK_NEIGHBOUR,
	CHECK_OVERSUBSCRIBED,
	CHECK_BAD_PINNING,
	CHECK_THROTTLED,
	CHECK_STEAL,
	CHECK_IDLE_CORES,
	CHECK_IMBALANCE,
	CHECK_MPI_WAIT,
	CHECK_IO_WAIT,
	CHECK_SMALL_IO,
	CHECK_OOM_KILL,
	CHECK_MEMORY_GROWTH,
	CHECK_MEMORY_LIMIT,
	CHECK_SWAPPING,
	CHECK_IDLE_GPU,
	CHECK_LOW_CLOCK,
	CHECK_LINK_ERRORS,
	CHECKS,
};

/* In the order in which they are listed. */
enum verdict_state { VERDICT_FOUND, VERDICT_CLEAR, VERDICT_NOT_CHECKED };

struct verdict {
	const struct check *check;
	enum verdict_state state;
	bool is_symptom; /* it is clear only because another finding explains it */
	const char *host; /* the worst; NULL unless it is found, or the job had one host */
	double share; /* unknown where it has no meaning */
	double weight; /* ranks it */
	uint64_t from_ms, to_ms; /* 0 where it has no time of its own */
	/* These hold names from the logs as they are. */
	struct buffer culprit, text;
	const char *advice; /* NULL unless it is found */
};

/* One check of one of a job's hosts. */
struct inquiry {
	const struct check *check;
	const struct job_case *job;
	const struct evidence *host;
	struct verdict *verdict;
	/* Set by finds(). */
	size_t found_count;
	double highest;
	char on_host[NAME_MAX_BYTES + 5],
		of_host[NAME_MAX_BYTES + 5]; /* " on n07"; empty for one host */
};

/*
 * Measures one host, and where finds() says so, sets the verdict's share, culprit and words.
 * Returns NULL; or if it cannot measure, what the logs lack and how to get it.
 */
typedef const char *check_function(struct inquiry *inquiry);

struct check {
	const char *name;
	check_function *examine;
	double threshold; /* of the measure, from which it is a finding */
	double weight; /* of a finding that has no share; with one, a factor to it */
	const char *clear; /* the text if it is not found */
	const char *advice; /* unless its function gives another */
	/* Bits of enum check_id: its causes, always or as far as their weight explains it. */
	unsigned always_hidden_by, hidden_by;
	enum time_kind loss; /* for the checks that rest on one */
	bool holds_for_short_jobs;
};

extern const char *const verdict_state_names[];

/* The findings come first, the gravest at the top. */
void checks_run(const struct job_case *job, struct verdict verdicts[CHECKS]);
void verdicts_free(struct verdict verdicts[CHECKS]);

/* In a few words, as "neighbour 25% (backupd), small_io". Safe for a terminal. */
void verdicts_summarise(const struct verdict verdicts[CHECKS], struct buffer *out);
