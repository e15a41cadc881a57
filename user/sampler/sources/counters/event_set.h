/* The groups being counted: opening their events on a CPU, and making values of the readings. */
#pragma once

#include <linux/bpf.h>

#include "lib/pmu/group.h"
#include "sampler/sources/source.h"

struct event_group {
	struct group *group;
	const struct schema *schema;
	size_t first_event; /* its place among the events of all groups */
	bool together; /* its core events are scheduled as one, so that their ratios are exact */
};

struct event_set {
	struct event_group *groups;
	size_t group_count;
	size_t event_count;
	bool tried;
	bool opens_once; /* equal events share one counter, as all then fit without multiplexing */
	struct error default_reason; /* why the default group has no hardware events; or empty */
};

int event_set_init(struct event_set *set, const struct source_config *cfg, struct run *run,
		   struct error *err);
void event_set_free(struct event_set *set);

/* The event at this place among those of all groups. */
const struct event *event_set_event(const struct event_set *set, size_t index);

/* True if an event counts for a whole socket. */
bool event_set_has_shared(const struct event_set *set);

/* True if such an event has reached its count_limit. */
bool event_set_near_overflow(const struct event_set *set,
			     const struct bpf_perf_event_value *readings);

/* Asks the kernel again which CPUs have each event, and adds those that differ to `changed`. */
void event_set_follow_owners(struct event_set *set, const struct cpuset *online,
			     struct cpuset *changed);

/*
 * Fills `fds`, one for each event, with -1 where this CPU has not that event. With `shared_only`
 * it leaves out the CPU's own events, and with `only` the other groups. After a failure nothing is
 * open. `leaders`, unless NULL, gets for each open event the place of the one that it runs with.
 */
int event_set_open(const struct event_set *set, const struct event_group *only, int cpu,
		   bool shared_only, int *fds, size_t *leaders, struct error *err);

/* Joins `*leader_fd` where it can, and else takes its place. `leader_fd` may be NULL. */
int open_event(const struct event *event, int cpu, int *leader_fd);
void close_events(int *fds, size_t count);

/* All zero on failure. */
struct bpf_perf_event_value read_event(int fd);

bool event_can_multiplex(const struct event *event);

/*
 * Replaces the enabled and running times in `readings` by those that read(2) gives. Each read
 * interrupts the events' CPU, so only leaders are read: a group runs whole or not at all.
 */
void event_set_read_times(const struct event_set *set, const int *fds, const size_t *leaders,
			  struct bpf_perf_event_value *readings);

/* How many events this CPU opens, of all groups or of one. */
size_t event_set_events_on(const struct event_set *set, int cpu, bool shared_only);
size_t event_group_events_on(const struct event_group *counted, int cpu, bool shared_only);

/*
 * Fills a CPU's row from two readings of all events. With `after` NULL, what the CPU would count
 * is missing.
 */
void event_group_values(const struct event_group *counted, int cpu, bool shared_only,
			const struct bpf_perf_event_value *before,
			const struct bpf_perf_event_value *after, struct value *values);

/* A count from less than this share of its interval says too little about it, and gets no number.
 */
#define COUNTED_PERCENT_MIN 5

static inline bool is_sliver(uint64_t counted_ns, uint64_t interval_ns)
{
	return counted_ns < interval_ns / 100 * COUNTED_PERCENT_MIN;
}

/* The count between two readings, scaled up if the event ran only part of the time. */
struct value event_difference(const struct bpf_perf_event_value *before,
			      const struct bpf_perf_event_value *after);
