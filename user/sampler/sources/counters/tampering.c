#include "sampler/sources/counters/tampering.h"

#include <stdlib.h>
#include <sys/param.h>

#include "lib/base/clock.h"
#include "lib/base/directory.h"
#include "lib/base/file.h"

/* The counts of a reading are taken a little after its time, and in a guest much after. */
#define READING_SLACK_NS (10 * NS_PER_MS)

static enum verdict judge_event(const struct event *event,
				const struct bpf_perf_event_value *before,
				const struct bpf_perf_event_value *after, uint64_t elapsed_ns)
{
	if (!event->per_ns_max || !before->enabled || after->running <= before->running ||
	    after->counter < before->counter)
		return COUNTS_POSSIBLE;
	if (after->counter - before->counter > event->per_ns_max * (elapsed_ns + READING_SLACK_NS))
		return COUNTS_IMPOSSIBLE;
	/* An event that waits for its turn may have had it while the CPU slept. */
	if (!event->always_counts || after->counter > before->counter ||
	    after->running - before->running < after->enabled - before->enabled)
		return COUNTS_POSSIBLE;
	/* Even an idle CPU has run the kernel's code that took the readings. */
	return event->attr.exclude_kernel ? COUNTS_NO_USER_MODE : COUNTS_IMPOSSIBLE;
}

enum verdict tampering_judge(const struct event_set *set, const struct tick_slot *before,
			     const struct tick_slot *after)
{
	const struct bpf_perf_event_value *from = before->events, *to = after->events;
	uint64_t elapsed_ns = after->time_ns - before->time_ns;
	enum verdict worst = COUNTS_POSSIBLE;

	for (size_t i = 0; i < set->group_count; i++) {
		const struct group *group = set->groups[i].group;

		for (size_t k = 0; k < group->event_count; k++) {
			enum verdict verdict =
				judge_event(&group->events[k], from++, to++, elapsed_ns);

			worst = MAX(worst, verdict);
		}
	}
	return worst;
}

void tampering_discard(const struct event_set *set, struct tick_slot *reading)
{
	for (size_t i = 0; i < set->event_count; i++)
		if (event_set_event(set, i)->per_ns_max)
			reading->events[i] = (struct bpf_perf_event_value){ 0 };
}

struct tampering_checks tampering_checks_for(const struct event_set *set)
{
	struct tampering_checks checks = { 0 };

	for (size_t i = 0; i < set->event_count; i++) {
		const struct event *event = event_set_event(set, i);

		checks.any |= event->per_ns_max != 0;
		checks.user_time |= event->always_counts && event->attr.exclude_kernel;
	}
	return checks;
}

uint64_t tampering_take_user_ticks(struct span *stat, int cpu)
{
	for (struct span rest = *stat; span_starts(rest, "cpu"); *stat = rest) {
		struct span line = span_take_until(&rest, '\n');
		uint64_t number, user, nice;

		if (!span_to_u64(span_after(span_take_word(&line), strlen("cpu")), &number) ||
		    number < (uint64_t)cpu)
			continue;
		if (number == (uint64_t)cpu && span_to_u64(span_take_word(&line), &user) &&
		    span_to_u64(span_take_word(&line), &nice))
			return user + nice;
		break;
	}
	return 0;
}

/* Its tools run as likwid-lua, and its library starts likwid-accessD. */
static bool is_likwid(pid_t pid)
{
	char name[32];

	return pid > 0 && file_read_line(name, sizeof(name), "/proc/%d/comm", pid) >= 0 &&
	       span_starts(span_of(name), "likwid-");
}

pid_t tampering_find_likwid(pid_t known)
{
	AUTO_DIRECTORY struct directory proc = { 0 };

	if (is_likwid(known))
		return known;
	proc = directory_list(NULL, "/proc");
	for (int i = 0; i < proc.count; i++) {
		pid_t pid = (pid_t)strtol(proc.entries[i]->d_name, NULL, 10);

		if (is_likwid(pid))
			return pid;
	}
	return 0;
}
