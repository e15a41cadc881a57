#include "counters/counted.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "tick_slot.h"

/* Long enough for the kernel to rotate through 20 groups at HZ=100. */
#define TRIAL_STEP_US 2000
#define TRIAL_STEPS 100
#define COUNTERS_MAX 40

static bool event_applies(const struct event *event, int cpu, bool shared_only)
{
	return (!event->cpus || cpuset_has(event->cpus, cpu)) && (event->shared || !shared_only);
}

static bool can_multiplex(const struct event *event)
{
	return event->attr.type != PERF_TYPE_SOFTWARE;
}

static void close_events(int *fds, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		/* The BPF map lets go of an event only later, so stop it first. */
		if (fds[i] >= 0)
			ioctl(fds[i], PERF_EVENT_IOC_DISABLE, 0);
		fd_close(&fds[i]);
	}
}

static int open_event(const struct event *event, int cpu, int *leader_fd)
{
	struct perf_event_attr attr = event->attr;
	int fd = -1;

	attr.size = sizeof(attr);
	attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	if (leader_fd && *leader_fd >= 0)
		fd = event_open(&attr, cpu, *leader_fd);
	if (fd >= 0)
		return fd;
	/* The first, or one too many for the PMU: it leads those that follow. */
	fd = event_open(&attr, cpu, -1);
	if (leader_fd && fd >= 0)
		*leader_fd = fd;
	return fd;
}

static int open_group(const struct counted_group *counted, int cpu, bool shared_only, int *fds,
		      struct error *err)
{
	int leader_fd = -1;

	for (size_t i = 0; i < counted->group->event_count; i++) {
		const struct event *event = &counted->group->events[i];
		bool joins = counted->together && can_multiplex(event) && !event->shared;

		fds[i] = -1;
		if (event->uncountable || !event_applies(event, cpu, shared_only))
			continue;
		fds[i] = open_event(event, cpu, joins ? &leader_fd : NULL);
		/* These say that this kind of core lacks an event that another has. */
		if (fds[i] >= 0 || errno == ENOENT || errno == EINVAL || errno == EOPNOTSUPP)
			continue;
		event_open_error(err, errno, counted->schema->fields[event->field].name, cpu);
		close_events(fds, i);
		return -1;
	}
	return 0;
}

int counted_set_open(const struct counted_set *set, int cpu, bool shared_only, int *fds,
		     struct error *err)
{
	for (size_t i = 0; i < set->group_count; i++) {
		const struct counted_group *counted = &set->groups[i];

		if (open_group(counted, cpu, shared_only, fds + counted->first_event, err) < 0) {
			close_events(fds, counted->first_event);
			return -1;
		}
	}
	return 0;
}

void counted_set_close(const struct counted_set *set, int *fds)
{
	close_events(fds, set->event_count);
}

static struct bpf_perf_event_value read_event(int fd)
{
	struct bpf_perf_event_value reading;

	if (read(fd, &reading, sizeof(reading)) != sizeof(reading))
		return (struct bpf_perf_event_value){ 0 };
	return reading;
}

void counted_set_read_times(const struct counted_set *set, const int *fds,
			    struct bpf_perf_event_value *readings)
{
	for (const struct counted_group *counted = set->groups;
	     counted < set->groups + set->group_count; counted++) {
		for (size_t i = 0; i < counted->group->event_count; i++) {
			size_t index = counted->first_event + i;
			uint64_t count = readings[index].counter;

			if (!readings[index].enabled || !can_multiplex(&counted->group->events[i]))
				continue;
			/* The count stays the tick's: it goes with the tick's time. */
			readings[index] = read_event(fds[index]);
			readings[index].counter = count;
		}
	}
}

/* True once every open event has been seen to run. */
static bool events_run(const int *fds, size_t count)
{
	uint64_t running_ns[TICK_EVENTS_MAX];
	size_t next = 0;

	for (size_t i = 0; i < count; i++)
		running_ns[i] = fds[i] < 0 ? 0 : read_event(fds[i]).running;
	for (int step = 0; step < TRIAL_STEPS; step++) {
		while (next < count &&
		       (fds[next] < 0 || read_event(fds[next]).running > running_ns[next]))
			next++;
		if (next == count)
			return true;
		usleep(TRIAL_STEP_US);
	}
	return false;
}

size_t count_free_counters(int cpu)
{
	const struct event instructions = { .attr = { .type = PERF_TYPE_HARDWARE,
						      .config = PERF_COUNT_HW_INSTRUCTIONS } };
	int fds[COUNTERS_MAX], leader_fd = -1;
	size_t count = 0;

	/* A group runs whole or not at all. */
	for (; count < COUNTERS_MAX; count++) {
		fds[count] = open_event(&instructions, cpu, &leader_fd);
		if (fds[count] < 0 || leader_fd != fds[0] || !events_run(fds, count + 1)) {
			fd_close(&fds[count]);
			break;
		}
	}
	close_events(fds, count);
	return count;
}

/* 1 if the group runs, 0 if it opens but gets no counters. */
static int try_group(const struct counted_group *counted, int cpu, struct error *err)
{
	const struct group *group = counted->group;
	int fds[TICK_EVENTS_MAX];
	bool competes = false, runs;

	for (size_t i = 0; i < group->event_count; i++)
		competes |= can_multiplex(&group->events[i]);
	if (!competes)
		return 1;
	if (open_group(counted, cpu, false, fds, err) < 0)
		return -1;
	runs = events_run(fds, group->event_count);
	close_events(fds, group->event_count);
	return runs;
}

static void explain_held_counters(struct error *err, const char *group, const char *effect)
{
	uint64_t watchdog = 0;

	file_read_u64(&watchdog, "/proc/sys/kernel/nmi_watchdog");
	error_format(err,
		     watchdog ? "free its counter with 'sysctl kernel.nmi_watchdog=0'" :
				"stop that tool, or count fewer events",
		     "group %s %s, because %s", group, effect,
		     watchdog ? "the NMI watchdog or another tool holds counters" :
				"another tool holds counters");
}

static int fit_group(struct counted_group *counted, int cpu, bool must_run, struct error *err)
{
	int runs = try_group(counted, cpu, err);

	if (runs)
		return runs < 0 ? -1 : 0;
	if (counted->together) {
		counted->together = false;
		runs = try_group(counted, cpu, err);
		if (runs < 0)
			return -1;
	}
	explain_held_counters(err, counted->schema->name,
			      runs ? "is multiplexed and its counts are scaled" :
				     "gets no counters");
	if (!runs && must_run)
		return -1;
	error_print(err);
	return 0;
}

/* A second list of events is CUSTOM2. */
static void make_name_unique(const struct counted_set *set, struct schema *schema)
{
	AUTO_FREE char *stem = xstrdup(schema->name);
	unsigned copy = 1;

	for (size_t i = 0; i < set->group_count;) {
		if (strcmp(set->groups[i++].schema->name, schema->name) != 0)
			continue;
		free(schema->name);
		schema->name = xasprintf("%.200s%u", stem, ++copy);
		i = 0;
	}
}

static int add_group(struct counted_set *set, const char *argument, const struct source_config *cfg,
		     struct run *run, struct error *err)
{
	struct group *group = group_resolve(argument, cfg->user_only, err);
	struct counted_group *counted = &set->groups[set->group_count];

	if (!group)
		return -1;
	if (!argument)
		set->default_reason = *err;
	make_name_unique(set, group->schema);
	*counted = (struct counted_group){ group, run_add_schema(run, group->schema),
					   set->event_count, !group->is_list };
	group->schema = NULL;
	set->group_count++;
	set->event_count += group->event_count;
	if (set->event_count > TICK_EVENTS_MAX)
		return error_set(err, "count fewer groups at once",
				 "the groups have more than %d events together", TICK_EVENTS_MAX);
	return 0;
}

int counted_set_init(struct counted_set *set, const struct source_config *cfg, struct run *run,
		     struct error *err)
{
	size_t count = cfg->groups.count ? cfg->groups.count : 1;

	set->groups = xcalloc(count, sizeof(*set->groups));
	for (size_t i = 0; i < count; i++)
		if (add_group(set, cfg->groups.count ? cfg->groups.items[i] : NULL, cfg, run, err) <
		    0)
			return -1;
	return 0;
}

int counted_set_try(struct counted_set *set, int cpu, bool must_run, struct error *err)
{
	for (size_t i = 0; !set->tried && i < set->group_count; i++)
		if (fit_group(&set->groups[i], cpu, must_run, err) < 0)
			return -1;
	set->tried = true;
	return 0;
}

void counted_set_free(struct counted_set *set)
{
	for (size_t i = 0; i < set->group_count; i++)
		group_free(set->groups[i].group);
	free(set->groups);
}

void counted_set_add_owners(const struct counted_set *set, struct cpuset *cpus)
{
	for (size_t i = 0; i < set->group_count; i++) {
		const struct group *group = set->groups[i].group;

		for (const struct event *event = group->events;
		     event < group->events + group->event_count; event++)
			if (event->shared && event->cpus)
				cpuset_for_each (cpu, event->cpus)
					cpuset_add(cpus, cpu);
	}
}

size_t counted_set_events_on(const struct counted_set *set, int cpu, bool shared_only)
{
	size_t count = 0;

	for (size_t i = 0; i < set->group_count; i++)
		count += counted_group_events_on(&set->groups[i], cpu, shared_only);
	return count;
}

size_t counted_group_events_on(const struct counted_group *counted, int cpu, bool shared_only)
{
	size_t count = 0;

	for (size_t i = 0; i < counted->group->event_count; i++)
		count += event_applies(&counted->group->events[i], cpu, shared_only);
	return count;
}

struct value event_difference(const struct bpf_perf_event_value *before,
			      const struct bpf_perf_event_value *after)
{
	struct value rise = value_rise(before->counter, after->counter);
	uint64_t enabled_ns = after->enabled - before->enabled;
	uint64_t running_ns = after->running - before->running;

	if (!before->enabled || after->enabled <= before->enabled ||
	    after->running <= before->running)
		return value_none(STATE_MISSING);
	if (rise.state != STATE_OK || running_ns >= enabled_ns)
		return rise;
	return (struct value){
		(uint64_t)(((unsigned __int128)rise.count * enabled_ns + running_ns / 2) /
			   running_ns),
		STATE_SCALED,
	};
}

void counted_group_values(const struct counted_group *counted, int cpu, bool shared_only,
			  const struct bpf_perf_event_value *before,
			  const struct bpf_perf_event_value *after, struct value *values)
{
	const struct group *group = counted->group;

	for (size_t i = 0; i < counted->schema->field_count; i++)
		values[i] = value_none(STATE_ELSEWHERE);
	for (size_t i = 0; i < group->event_count; i++) {
		const struct event *event = &group->events[i];
		size_t index = counted->first_event + i;
		struct value value = value_none(STATE_MISSING);

		if (!event_applies(event, cpu, shared_only))
			continue;
		if (after)
			value = event_difference(&before[index], &after[index]);
		if (event->scale != 0)
			value.count = (uint64_t)((double)value.count * event->scale + 0.5);
		values[event->field] = value_sum(values[event->field], value);
	}
	/* What only another kind of core can count is a gap in the node's sum. */
	for (size_t i = 0; !shared_only && i < group->event_count; i++)
		if (!group->events[i].shared &&
		    values[group->events[i].field].state == STATE_ELSEWHERE)
			values[group->events[i].field].state = STATE_MISSING;
}
