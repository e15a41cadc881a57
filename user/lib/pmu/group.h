/* A group of events with its metrics, resolved for this machine. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>

#include "lib/base/cpuset.h"
#include "lib/base/error.h"
#include "lib/model/schema.h"

/* Intel's top-down metrics count only in a group that the slots event leads. */
enum topdown { TOPDOWN_NONE, TOPDOWN_SLOTS, TOPDOWN_METRIC };

/* How one event is opened. */
struct event {
	size_t field; /* of the schema. Several events may share one: their counts are summed */
	struct perf_event_attr attr; /* type, the configs and the exclude bits; all else zero */
	/*
	 * NULL: open it on every CPU. Else only on these. On the other CPUs the field is
	 * "elsewhere" if `shared` (uncore, RAPL), or else missing (another kind of core).
	 */
	struct cpuset *cpus;
	char *cpus_path; /* the file that lists them, which changes when CPUs come and go */
	uint64_t wide_bit; /* of config1, where the PMU counts in 64 bits only on request; else 0 */
	bool shared;
	bool is_core; /* it takes one of a core's hardware counters */
	bool always_counts; /* cycles or instructions: it cannot stand still while the CPU works */
	unsigned per_ns_max; /* a faster count is impossible; 0 where no limit is known */
	bool uncountable; /* it cannot leave the kernel out as asked: never opened, and missing */
	enum topdown topdown;
	uint64_t count_limit; /* for a shared one: from this count on it must be opened anew */
	double scale; /* 0, or the factor from the kernel's count to the field's count */
};

void event_free(struct event *event);

struct group {
	struct schema
		*schema; /* scope "counter", with the group's name. To take it over, set NULL */
	struct event *events;
	size_t event_count;
	bool is_list; /* typed as a list of events, so they need not run together */
	char *summary; /* its SHORT text, or NULL */
	char *description; /* its LONG text, or NULL */
};

/*
 * Resolves one -g argument: a built-in group, a group file, or a list of events. With NULL it
 * picks this machine's default, and where that is SOFT, `err` says why (else its cause is empty).
 * Every event of the result has been opened once, on trial. NULL on failure.
 */
struct group *group_resolve(const char *argument, bool user_only, struct error *err);
void group_free(struct group *group);

/*
 * perf_event_open for all tasks of one CPU, close-on-exec, as a member of `leader_fd` unless that
 * is -1. Returns the descriptor, or -1 with errno set.
 */
int event_open(const struct perf_event_attr *attr, int cpu, int leader_fd);

/* Cause and cure for the errno of a failed event_open(). Returns -1. */
int event_open_error(struct error *err, int code, const char *event_name, int cpu);
