#include "sampler/sources/counters/event_set.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "tick_slot.h"

static bool event_applies(const struct event *event, int cpu, bool shared_only)
{
	return (!event->cpus || cpuset_has(event->cpus, cpu)) && (event->shared || !shared_only);
}

const struct event *event_set_event(const struct event_set *set, size_t index)
{
	const struct event_group *counted = set->groups;

	while (index >= counted->first_event + counted->group->event_count)
		counted++;
	return &counted->group->events[index - counted->first_event];
}

bool event_can_multiplex(const struct event *event)
{
	return event->attr.type != PERF_TYPE_SOFTWARE;
}

void close_events(int *fds, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		/* The BPF map lets go of an event only later, so stop it first. */
		if (fds[i] >= 0)
			ioctl(fds[i], PERF_EVENT_IOC_DISABLE, 0);
		fd_close(&fds[i]);
	}
}

int open_event(const struct event *event, int cpu, int *leader_fd)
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

/* The opening of events on one CPU. */
struct opening {
	const struct event_set *set;
	int cpu;
	bool shared_only;
	int *fds;
	size_t *leaders;
};

/* The place of an equal event that is open already, or SIZE_MAX. */
static size_t find_equal(const struct opening *opening, const struct event *event)
{
	for (size_t i = 0; i < opening->set->event_count; i++)
		if (opening->fds[i] >= 0 && memcmp(&event_set_event(opening->set, i)->attr,
						   &event->attr, sizeof(event->attr)) == 0)
			return i;
	return SIZE_MAX;
}

static void open_one(const struct opening *opening, size_t index, bool joins, size_t *leader)
{
	const struct event *event = event_set_event(opening->set, index);
	size_t equal = opening->set->opens_once && !event->topdown ? find_equal(opening, event) :
								     SIZE_MAX;
	int leader_fd = *leader == SIZE_MAX ? -1 : opening->fds[*leader];
	int *fd = &opening->fds[index];

	if (equal != SIZE_MAX) {
		*fd = fcntl(opening->fds[equal], F_DUPFD_CLOEXEC, 0);
		opening->leaders[index] = opening->leaders[equal];
		return;
	}
	*fd = open_event(event, opening->cpu, joins ? &leader_fd : NULL);
	if (*fd >= 0 && *fd == leader_fd)
		*leader = index;
	opening->leaders[index] = joins ? *leader : index;
}

/*
 * The order of opening. A core event must lead. If one joins a leader such as msr/aperf/, older
 * kernels move the group to the core's PMU, and wait for an RCU grace period on each CPU.
 */
enum turn { TURN_SLOTS, TURN_METRICS, TURN_CORE, TURN_OTHERS, TURNS };

static enum turn turn_of(const struct event *event)
{
	if (event->topdown)
		return event->topdown == TOPDOWN_SLOTS ? TURN_SLOTS : TURN_METRICS;
	return event->is_core ? TURN_CORE : TURN_OTHERS;
}

static int open_turn(const struct opening *opening, const struct event_group *counted,
		     enum turn turn, size_t *leader, struct error *err)
{
	for (size_t i = 0; i < counted->group->event_count; i++) {
		const struct event *event = &counted->group->events[i];
		bool joins = event->topdown ||
			     (counted->together && event_can_multiplex(event) && !event->shared);
		size_t index = counted->first_event + i;

		if (turn_of(event) != turn || event->uncountable ||
		    !event_applies(event, opening->cpu, opening->shared_only))
			continue;
		open_one(opening, index, joins, leader);
		/* These say that this kind of core lacks an event that another has. */
		if (opening->fds[index] < 0 && errno != ENOENT && errno != EINVAL &&
		    errno != EOPNOTSUPP)
			return event_open_error(err, errno,
						counted->schema->fields[event->field].name,
						opening->cpu);
	}
	return 0;
}

int event_set_open(const struct event_set *set, const struct event_group *only, int cpu,
		   bool shared_only, int *fds, size_t *leaders, struct error *err)
{
	size_t unused[TICK_EVENTS_MAX];
	const struct opening opening = { set, cpu, shared_only, fds, leaders ?: unused };

	for (size_t i = 0; i < set->event_count; i++)
		fds[i] = -1;
	for (size_t i = 0; i < set->group_count; i++) {
		const struct event_group *counted = &set->groups[i];
		size_t leader = SIZE_MAX;

		for (enum turn turn = 0; turn < TURNS && (!only || counted == only); turn++) {
			if (open_turn(&opening, counted, turn, &leader, err) < 0) {
				close_events(fds, set->event_count);
				return -1;
			}
		}
	}
	return 0;
}

struct bpf_perf_event_value read_event(int fd)
{
	struct bpf_perf_event_value reading;

	if (read(fd, &reading, sizeof(reading)) != sizeof(reading))
		return (struct bpf_perf_event_value){ 0 };
	return reading;
}

void event_set_read_times(const struct event_set *set, const int *fds, const size_t *leaders,
			  struct bpf_perf_event_value *readings)
{
	struct bpf_perf_event_value of_leader[TICK_EVENTS_MAX];
	bool is_read[TICK_EVENTS_MAX] = { 0 };

	for (size_t i = 0; i < set->event_count; i++) {
		size_t leader = leaders[i];

		if (!readings[i].enabled || !event_can_multiplex(event_set_event(set, i)))
			continue;
		if (fds[i] < 0) {
			readings[i].enabled = readings[i].running = 0;
			continue;
		}
		if (!is_read[leader])
			of_leader[leader] = read_event(fds[leader]);
		is_read[leader] = true;
		/* The count stays the tick's: it goes with the tick's time. */
		readings[i].enabled = of_leader[leader].enabled;
		readings[i].running = of_leader[leader].running;
	}
}

/* A second list of events is CUSTOM2. */
static void make_name_unique(const struct event_set *set, struct schema *schema)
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

static int add_group(struct event_set *set, const char *argument, const struct source_config *cfg,
		     struct run *run, struct error *err)
{
	struct group *group = group_resolve(argument, cfg->user_only, err);
	struct event_group *counted = &set->groups[set->group_count];

	if (!group)
		return -1;
	if (!argument)
		set->default_reason = *err;
	make_name_unique(set, group->schema);
	*counted = (struct event_group){ group, run_add_schema(run, group->schema),
					 set->event_count, !group->is_list };
	group->schema = NULL;
	set->group_count++;
	set->event_count += group->event_count;
	if (set->event_count > TICK_EVENTS_MAX)
		return error_set(err, "count fewer groups at once",
				 "the groups have more than %d events together", TICK_EVENTS_MAX);
	return 0;
}

int event_set_init(struct event_set *set, const struct source_config *cfg, struct run *run,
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

void event_set_free(struct event_set *set)
{
	for (size_t i = 0; i < set->group_count; i++)
		group_free(set->groups[i].group);
	free(set->groups);
}

bool event_set_has_shared(const struct event_set *set)
{
	for (size_t i = 0; i < set->event_count; i++)
		if (event_set_event(set, i)->shared)
			return true;
	return false;
}

bool event_set_near_overflow(const struct event_set *set,
			     const struct bpf_perf_event_value *readings)
{
	for (size_t i = 0; i < set->event_count; i++) {
		const struct event *event = event_set_event(set, i);

		if (event->shared && readings[i].counter >= event->count_limit)
			return true;
	}
	return false;
}

static void follow_owners(struct event *event, const struct cpuset *online, struct cpuset *changed)
{
	struct cpuset owners;

	if (!event->cpus_path || !cpuset_read(event->cpus_path, &owners))
		return;
	/* A socket with no CPU left still has memory and draws power: it stays, as a gap. */
	cpuset_for_each (cpu, event->cpus)
		if (!cpuset_has(online, cpu) && cpuset_count(&owners) < cpuset_count(event->cpus))
			cpuset_add(&owners, cpu);
	for (size_t i = 0; i < ARRAY_SIZE(owners.words); i++)
		changed->words[i] |= owners.words[i] ^ event->cpus->words[i];
	*event->cpus = owners;
}

void event_set_follow_owners(struct event_set *set, const struct cpuset *online,
			     struct cpuset *changed)
{
	for (size_t i = 0; i < set->group_count; i++)
		for (size_t k = 0; k < set->groups[i].group->event_count; k++)
			follow_owners(&set->groups[i].group->events[k], online, changed);
}

size_t event_set_events_on(const struct event_set *set, int cpu, bool shared_only)
{
	size_t count = 0;

	for (size_t i = 0; i < set->group_count; i++)
		count += event_group_events_on(&set->groups[i], cpu, shared_only);
	return count;
}

size_t event_group_events_on(const struct event_group *counted, int cpu, bool shared_only)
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
	if (is_sliver(running_ns, enabled_ns))
		return value_none(STATE_MISSING);
	return (struct value){ count_share(rise.count, enabled_ns, running_ns), STATE_SCALED };
}

void event_group_values(const struct event_group *counted, int cpu, bool shared_only,
			const struct bpf_perf_event_value *before,
			const struct bpf_perf_event_value *after, struct value *values)
{
	const struct group *group = counted->group;
	bool has_all = true;

	for (size_t i = 0; i < counted->schema->field_count; i++)
		values[i] = value_none(STATE_ELSEWHERE);
	for (size_t i = 0; i < group->event_count; i++) {
		const struct event *event = &group->events[i];
		size_t index = counted->first_event + i;
		struct value value = value_none(STATE_MISSING);

		if (!event_applies(event, cpu, shared_only)) {
			has_all = false;
			continue;
		}
		if (after)
			value = event_difference(&before[index], &after[index]);
		if (event->scale != 0)
			value.count = (uint64_t)((double)value.count * event->scale + 0.5);
		/* Most fields have one event. */
		if (values[event->field].state != STATE_ELSEWHERE)
			value = value_sum(values[event->field], value);
		values[event->field] = value;
	}
	/* What only another kind of core can count is a gap in the node's sum. */
	for (size_t i = 0; !has_all && !shared_only && i < group->event_count; i++)
		if (!group->events[i].shared &&
		    values[group->events[i].field].state == STATE_ELSEWHERE)
			values[group->events[i].field].state = STATE_MISSING;
}
