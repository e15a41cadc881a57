/* The findings, as a table. A new one is a row in checks.c, with two functions. */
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
	struct buffer culprit, text, advice;
};

/* One check of one of a job's hosts. */
struct inquiry {
	const struct check *check;
	const struct job_case *job;
	const struct evidence *host;
	const char *lack; /* for `measure` to set: what was lacking, and how to get it */
};

struct check {
	const char *name;
	/* Unknown if the evidence is lacking. From `threshold` on, it is a finding. */
	double (*measure)(struct inquiry *inquiry);
	/* For the host that measured highest: sets the share, the culprit and the words. */
	void (*describe)(const struct inquiry *inquiry, struct verdict *verdict);
	double threshold;
	double weight; /* of a finding that has no share; with one, a factor to it */
	const char *clear; /* the text if it is not found */
	/* Bits of enum check_id: the causes of which it is a symptom, always or as far as they go.
	 */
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
