#include "sampler/sources/counters/yield.h"

#include <sched.h>

#include "lib/base/clock.h"
#include "sampler/sources/counters/task_events.h"
#include "sampler/sources/counters/trial.h"

/* A look walks all tasks, which is too dear for every sample of a short interval. */
#define LOOK_STEP_NS (200 * NS_PER_MS)
/* With more different sets of events than this on a node, we yield without trying them. */
#define DEMANDS_MAX 16

/* The events that one task needs at the same time. Their tid and cpu are zero. */
struct demand {
	size_t count;
	struct task_event events[TASK_EVENTS_MAX];
};

/* Takes the first task's events off the list. False if what they need cannot be told. */
static bool take_demand(const struct task_event **next, const struct task_event *end,
			struct demand *demand)
{
	uint32_t tid = (*next)->tid;
	int cpu = -1;

	memset(demand, 0, sizeof(*demand));
	for (; *next < end && (*next)->tid == tid; (*next)++) {
		struct task_event event = **next;

		if (event.needs_unknown || demand->count == TASK_EVENTS_MAX)
			return false;
		/* Profilers open the same events for each CPU. One CPU stands for all. */
		if (cpu < 0)
			cpu = event.cpu;
		if (event.cpu >= 0 && event.cpu != cpu)
			continue;
		event.tid = event.cpu = 0;
		demand->events[demand->count++] = event;
	}
	return true;
}

/*
 * Only the kernel knows which events can use which counters, and what others have pinned. So copies
 * of the task's events are run beside ours, on the CPU that we occupy and the task therefore not.
 */
static bool fits(const struct demand *demand, const struct counted_cpus *cpus)
{
	int fds[TICK_EVENTS_MAX + TASK_EVENTS_MAX], cpu = sched_getcpu();
	const int *open_fds = cpus_counter_fds(cpus, cpu);
	size_t ours = cpus->events->event_count, count = ours;
	struct error ignored;
	bool fit = true;

	if (open_fds)
		memcpy(fds, open_fds, ours * sizeof(*fds));
	else if (event_set_open(cpus->events, NULL, cpu, false, fds, NULL, &ignored) < 0)
		return false;
	for (size_t i = 0; fit && i < demand->count; i++) {
		const struct task_event *theirs = &demand->events[i];
		const struct event copy = { .attr = { .type = theirs->type,
						      .config = theirs->config,
						      .config1 = theirs->config1,
						      .config2 = theirs->config2 } };

		fds[count] = open_event(&copy, cpu, NULL);
		fit = fds[count++] >= 0;
	}
	fit = fit && trial_all_run_at_once(fds, count);
	close_events(fds + ours, count - ours);
	if (!open_fds)
		close_events(fds, ours);
	return fit;
}

/*
 * A task's pinned cycles, such as PAPI's, push ours off Arm's cycle counter, even for the time
 * after the task. In 64 bits ours then take two counters on its CPUs, which no trial on ours would
 * show.
 */
static void make_room_for_pinned(const struct task_event *events, size_t count,
				 struct counted_cpus *cpus)
{
	bool any_pinned = false;

	for (size_t i = 0; i < count; i++)
		any_pinned |= events[i].is_pinned;
	if (any_pinned && trial_undo_widening(cpus->events) && !cpus->yielded) {
		cpus_yield(cpus);
		cpus_end_yield(cpus);
	}
}

/* The id of a task whose events do not fit beside ours, or 0. */
static uint32_t find_starved_task(const struct task_event *next, size_t count,
				  const struct counted_cpus *cpus)
{
	const struct task_event *end = count ? next + count : next;
	struct demand demands[DEMANDS_MAX + 1];
	size_t tried = 0;

	while (next < end) {
		struct demand *demand = &demands[tried];
		uint32_t tid = next->tid;
		size_t equal = 0;

		if (!take_demand(&next, end, demand))
			return tid;
		while (equal < tried && memcmp(&demands[equal], demand, sizeof(*demand)) != 0)
			equal++;
		if (equal == tried && (tried++ == DEMANDS_MAX || !fits(demand, cpus)))
			return tid;
	}
	return 0;
}

void yield_look(struct yield *yield, struct counted_cpus *cpus)
{
	const struct task_event *events;
	uint32_t tid;
	size_t count;

	if (!yield->tasks)
		return;
	events = task_events_list(yield->tasks, &count);
	make_room_for_pinned(events, count, cpus);
	tid = find_starved_task(events, count, cpus);
	if (tid && !cpus->yielded) {
		cpus_yield(cpus);
		notice("task %u needs the hardware counters; ours are missing until it is done",
		       tid);
	} else if (!tid && cpus->yielded) {
		cpus_end_yield(cpus);
		notice("the hardware counters are free, and are read again");
	}
}

void yield_notified(struct yield *yield, struct counted_cpus *cpus)
{
	if (yield->tasks && task_events_were_opened(yield->tasks) && !cpus->yielded &&
	    !cpus->paused)
		yield_look(yield, cpus);
}

void yield_after_sample(struct yield *yield, struct counted_cpus *cpus)
{
	if ((!cpus->yielded && !yield->problem.cause[0]) || cpus->paused ||
	    monotonic_ns() < yield->next_look_ns)
		return;
	yield->next_look_ns = monotonic_ns() + LOOK_STEP_NS;
	yield_look(yield, cpus);
}

void yield_start(struct yield *yield, struct counted_cpus *cpus)
{
	yield->tasks = task_events_new(&yield->problem);
	if (!yield->tasks)
		error_prefix(&yield->problem, "the default group cannot yield to a job's counters");
	else if (task_events_watch(yield->tasks, &yield->problem) < 0)
		error_prefix(&yield->problem,
			     "the default group yields to a job's counters only at a sample");
	if (!cpus->paused)
		yield_look(yield, cpus);
}

void yield_free(struct yield *yield)
{
	task_events_free(yield->tasks);
}
