#include "sampler/sources/counters/trial.h"

#include <sched.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "tick_slot.h"

/* Long enough for the kernel to rotate through 20 groups at HZ=100. */
#define TRIAL_STEP_US 2000
#define TRIAL_STEPS 100
#define COUNTERS_MAX 40

static const struct event instructions = { .attr = { .type = PERF_TYPE_HARDWARE,
						     .config = PERF_COUNT_HW_INSTRUCTIONS } };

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

bool trial_all_run_at_once(const int *fds, size_t count)
{
	AUTO_FREE struct bpf_perf_event_value *first = xcalloc(count, sizeof(*first));

	for (size_t i = 0; i < count; i++)
		if (fds[i] >= 0)
			first[i] = read_event(fds[i]);
	for (size_t i = 0; i < count; i++) {
		struct bpf_perf_event_value second;

		if (fds[i] < 0)
			continue;
		second = read_event(fds[i]);
		if (!second.running ||
		    second.running - first[i].running < second.enabled - first[i].enabled)
			return false;
	}
	return true;
}

size_t trial_count_free_counters(int cpu)
{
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
static int try_group(const struct event_set *set, const struct event_group *counted, int cpu,
		     struct error *err)
{
	const struct group *group = counted->group;
	int fds[TICK_EVENTS_MAX];
	bool competes = false, runs;

	for (size_t i = 0; i < group->event_count; i++)
		competes |= event_can_multiplex(&group->events[i]);
	if (!competes)
		return 1;
	if (event_set_open(set, counted, cpu, false, fds, NULL, err) < 0)
		return -1;
	runs = events_run(fds, set->event_count);
	close_events(fds, set->event_count);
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

/* 1 if it had to say that the group is short of counters. */
static int fit_group(const struct event_set *set, struct event_group *counted, int cpu,
		     bool must_run, struct error *err)
{
	int runs = try_group(set, counted, cpu, err);

	if (runs)
		return runs < 0 ? -1 : 0;
	if (counted->together) {
		counted->together = false;
		runs = try_group(set, counted, cpu, err);
		if (runs < 0)
			return -1;
	}
	explain_held_counters(err, counted->schema->name,
			      runs ? "is multiplexed and its counts are scaled" :
				     "gets no counters");
	if (!runs && must_run)
		return -1;
	error_print(err);
	return 1;
}

/* 1 if the core events of all groups run at once, and `extra` more events beside them. */
static int try_all_groups(const struct event_set *set, int cpu, size_t extra, struct error *err)
{
	int fds[TICK_EVENTS_MAX], core_fds[TICK_EVENTS_MAX + COUNTERS_MAX];
	size_t count = 0;
	bool fit;

	if (event_set_open(set, NULL, cpu, false, fds, NULL, err) < 0)
		return -1;
	for (size_t i = 0; i < set->event_count; i++)
		if (event_set_event(set, i)->is_core)
			core_fds[count++] = fds[i];
	for (size_t i = 0; i < extra; i++)
		core_fds[count + i] = open_event(&instructions, cpu, NULL);
	fit = !count || trial_all_run_at_once(core_fds, count + extra);
	close_events(core_fds + count, extra);
	close_events(fds, set->event_count);
	return fit;
}

/* Equal events stay equal, so that they still share one counter. */
static void flip_width(struct event_set *set, struct event like)
{
	for (size_t i = 0; i < set->group_count; i++) {
		struct group *group = set->groups[i].group;

		for (size_t k = 0; k < group->event_count; k++)
			if (memcmp(&group->events[k].attr, &like.attr, sizeof(like.attr)) == 0)
				group->events[k].attr.config1 ^= like.wide_bit;
	}
}

/*
 * Arm's counters have 32 bits unless asked, and then each interrupts a busy core about once a
 * second. The kernel may chain two counters to make 64 bits, which would leave jobs one fewer, and
 * only a trial tells. It runs on the CPU that we occupy, and a job therefore not.
 */
static void widen_events(struct event_set *set)
{
	int cpu = sched_getcpu();
	struct error ignored;
	size_t spare = 0;

	for (size_t i = 0; i < set->event_count; i++) {
		const struct event *event = event_set_event(set, i);

		if (!(event->wide_bit & ~event->attr.config1))
			continue;
		while (spare < COUNTERS_MAX && try_all_groups(set, cpu, spare + 1, &ignored) > 0)
			spare++;
		flip_width(set, *event);
		if (try_all_groups(set, cpu, spare, &ignored) <= 0)
			flip_width(set, *event);
	}
}

bool trial_undo_widening(struct event_set *set)
{
	const struct event *wide = NULL;

	for (size_t i = 0; i < set->event_count; i++) {
		const struct event *event = event_set_event(set, i);

		if (!(event->wide_bit & event->attr.config1))
			continue;
		/* Only one can have the cycle counter, so the others have 64 bits too. */
		if (wide && memcmp(&wide->attr, &event->attr, sizeof(event->attr)) != 0)
			return false;
		wide = event;
	}
	if (wide)
		flip_width(set, *wide);
	return wide;
}

int trial_fit_groups(struct event_set *set, int cpu, bool must_run, struct error *err)
{
	bool said = false;
	int result;

	if (set->tried)
		return 0;
	set->opens_once = true;
	result = try_all_groups(set, cpu, 0, err);
	set->opens_once = result > 0;
	for (size_t i = 0; result >= 0 && i < set->group_count; i++) {
		result = fit_group(set, &set->groups[i], cpu, must_run, err);
		said |= result > 0;
	}
	if (result < 0)
		return -1;
	if (set->opens_once)
		widen_events(set);
	else if (!said)
		notice("the events outnumber the free counters, so they are multiplexed: counts are scaled, and each CPU takes an interrupt every few milliseconds; count fewer events to avoid that");
	set->tried = true;
	return 0;
}
