/* The groups being counted: opening their events on a CPU, and making values of the readings. */
#pragma once

#include <linux/bpf.h>

#include "groups/group.h"
#include "sources/source.h"

struct counted_group {
	struct group *group;
	const struct schema *schema;
	size_t first_event; /* its place among the events of all groups */
	bool together; /* its core events are scheduled as one, so that their ratios are exact */
};

struct counted_set {
	struct counted_group *groups;
	size_t group_count;
	size_t event_count;
	bool tried;
	struct error default_reason; /* why the default group has no hardware events; or empty */
};

int counted_set_init(struct counted_set *set, const struct source_config *cfg, struct run *run,
		     struct error *err);
void counted_set_free(struct counted_set *set);

/*
 * The first time, runs each group on `cpu` to see that it gets its counters, and splits one that
 * does not. One that gets none is an error if it `must_run`, and else only reported.
 */
int counted_set_try(struct counted_set *set, int cpu, bool must_run, struct error *err);

/* Adds the CPUs that own a whole socket's events. */
void counted_set_add_owners(const struct counted_set *set, struct cpuset *cpus);

/*
 * Fills `fds`, one for each event, with -1 where this CPU has not that event. With `shared_only`
 * it leaves out the CPU's own events. After a failure nothing is open.
 */
int counted_set_open(const struct counted_set *set, int cpu, bool shared_only, int *fds,
		     struct error *err);
void counted_set_close(const struct counted_set *set, int *fds);

/* Replaces the enabled and running times in `readings` by those that read(2) gives. */
void counted_set_read_times(const struct counted_set *set, const int *fds,
			    struct bpf_perf_event_value *readings);

/* How many hardware counters can run at once, beside those that others have pinned. */
size_t count_free_counters(int cpu);

/* How many events this CPU opens, of all groups or of one. */
size_t counted_set_events_on(const struct counted_set *set, int cpu, bool shared_only);
size_t counted_group_events_on(const struct counted_group *counted, int cpu, bool shared_only);

/*
 * Fills a CPU's row from two readings of all events. With `after` NULL, what the CPU would count
 * is missing.
 */
void counted_group_values(const struct counted_group *counted, int cpu, bool shared_only,
			  const struct bpf_perf_event_value *before,
			  const struct bpf_perf_event_value *after, struct value *values);

/* The count between two readings, scaled up if the event ran only part of the time. */
struct value event_difference(const struct bpf_perf_event_value *before,
			      const struct bpf_perf_event_value *after);
