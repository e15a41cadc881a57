/* Opening events and judging their counts, on hardware that no guest has. */
#include <fcntl.h>
#include <stdarg.h>
#include <unistd.h>

#include "fake_machine.h"
#include "lib/base/clock.h"
#include "sampler/sources/counters/tampering.h"

#define MSR_TYPE 9

static struct {
	uint32_t type;
	uint64_t config;
	int fd, leader_fd;
} opened[TICK_EVENTS_MAX];
static size_t opened_count;

/* Takes the place of libc's, which the code under test calls for perf_event_open alone. */
long syscall(long number, ...)
{
	const struct perf_event_attr *attr;
	va_list args;

	va_start(args, number);
	attr = va_arg(args, const struct perf_event_attr *);
	opened[opened_count].type = attr->type;
	opened[opened_count].config = attr->config;
	(void)va_arg(args, int);
	(void)va_arg(args, int);
	opened[opened_count].leader_fd = va_arg(args, int);
	va_end(args);
	return opened[opened_count++].fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
}

static void boot_zen(struct fake *fake)
{
	fake_pmu(fake, "cpu", X86_CORE);
	fake_pmu(fake, "msr",
		 "type 9 format/event config:0-63 events/aperf event=0x01 events/mperf event=0x02");
	fake_boot(fake, "zen3");
}

/* The latest group, `count` times. */
static struct event_set set_of(struct fake *fake, struct event_group *groups, size_t count)
{
	size_t events = fake->group->event_count;

	for (size_t i = 0; i < count; i++)
		groups[i] =
			(struct event_group){ fake->group, fake->group->schema, i * events, true };
	return (struct event_set){ .groups = groups,
				   .group_count = count,
				   .event_count = count * events };
}

static void open_and_close(struct fake *fake, const struct event_set *set)
{
	int fds[TICK_EVENTS_MAX];

	opened_count = 0;
	assert_int_equal(event_set_open(set, NULL, 0, false, fds, NULL, &fake->err), 0);
	for (size_t i = 0; i < set->event_count; i++)
		assert_true(fds[i] >= 0);
	close_events(fds, set->event_count);
}

static void a_core_event_leads_on_amd(void **state)
{
	struct fake *fake = *state;
	struct event_group group;
	struct event_set set;

	boot_zen(fake);
	assert_int_equal(fake_resolve(fake, "ICACHE_LITE")->attr.type, MSR_TYPE);
	set = set_of(fake, &group, 1);
	open_and_close(fake, &set);
	assert_int_equal(opened_count, 6);
	assert_int_equal(opened[0].type, PERF_TYPE_RAW);
	assert_int_equal(opened[0].leader_fd, -1);
	for (size_t i = 1; i < opened_count; i++)
		assert_int_equal(opened[i].leader_fd, opened[0].fd);
}

static void the_slots_lead_their_metrics_even_if_events_take_turns(void **state)
{
	struct fake *fake = *state;
	struct event_group groups[2];
	struct event_set set;

	fake_pmu(fake, "cpu", X86_CORE);
	fake_boot(fake, "icelake-sp");
	fake_resolve(fake, "r00c0,r8000,r0400");
	set = set_of(fake, groups, 2);
	set.opens_once = true;
	groups[1].together = false;
	open_and_close(fake, &set);
	/* The second group shares only the instructions. */
	assert_int_equal(opened_count, 5);
	assert_int_equal(opened[2].leader_fd, opened[0].fd);
	for (size_t i = 0; i < opened_count; i += 3) {
		assert_int_equal(opened[i].config, 0x400);
		assert_int_equal(opened[i].leader_fd, -1);
		assert_int_equal(opened[i + 1].config, 0x8000);
		assert_int_equal(opened[i + 1].leader_fd, opened[i].fd);
	}
}

/* Nearly all of LIKWID's groups have them, and the PMU has one counter for them. */
static void groups_without_metrics_share_the_slots(void **state)
{
	struct fake *fake = *state;
	struct event_group groups[2];
	struct event_set set;

	fake_pmu(fake, "cpu", X86_CORE);
	fake_boot(fake, "icelake-sp");
	fake_resolve(fake, "r00c0,r0400");
	set = set_of(fake, groups, 2);
	set.opens_once = true;
	open_and_close(fake, &set);
	assert_int_equal(opened_count, 2);
}

static void members_and_shared_events_get_the_times_of_their_leader(void **state)
{
	const struct bpf_perf_event_value of_leader = { .counter = 9,
							.enabled = 80,
							.running = 20 };
	struct bpf_perf_event_value readings[TICK_EVENTS_MAX];
	int fds[TICK_EVENTS_MAX], ends[2];
	size_t leaders[TICK_EVENTS_MAX];
	struct fake *fake = *state;
	struct event_group groups[2];
	struct event_set set;

	boot_zen(fake);
	fake_resolve(fake, "ICACHE_LITE");
	set = set_of(fake, groups, 2);
	set.opens_once = true;
	opened_count = 0;
	assert_int_equal(event_set_open(&set, NULL, 0, false, fds, leaders, &fake->err), 0);
	/* The leader can be read once, and no other event at all. */
	assert_int_equal(pipe(ends), 0);
	assert_int_equal(write(ends[1], &of_leader, sizeof(of_leader)), sizeof(of_leader));
	assert_true(dup2(ends[0], opened[0].fd) >= 0);
	close(ends[0]);
	close(ends[1]);
	for (size_t i = 0; i < set.event_count; i++)
		readings[i] = (struct bpf_perf_event_value){ .counter = i, .enabled = 1 };
	event_set_read_times(&set, fds, leaders, readings);
	for (size_t i = 0; i < set.event_count; i++) {
		assert_int_equal(readings[i].counter, i);
		assert_int_equal(readings[i].enabled, of_leader.enabled);
		assert_int_equal(readings[i].running, of_leader.running);
	}
	close_events(fds, set.event_count);
}

static void equal_events_are_opened_once_only_if_all_fit(void **state)
{
	struct fake *fake = *state;
	struct event_group groups[2];
	struct event_set set;

	boot_zen(fake);
	fake_resolve(fake, "ICACHE_LITE");
	set = set_of(fake, groups, 2);
	open_and_close(fake, &set);
	assert_int_equal(opened_count, 12);
	set.opens_once = true;
	open_and_close(fake, &set);
	assert_int_equal(opened_count, 6);
}

static void granite_rapids_needs_no_names_for_memory_events(void **state)
{
	struct fake *fake = *state;

	fake_pmu(fake, "cpu", X86_CORE);
	fake_channels(fake, 2);
	fake_boot(fake, "graniterapids");
	fake_resolve(fake, "MEM");
	assert_contains(fake_rows(fake), "CAS_COUNT_RD uncore_imc:0xcf05+uncore_imc:0xcf06|");
	assert_contains(fake_rows(fake), "CAS_COUNT_WR uncore_imc:0xf005+uncore_imc:0xf006|");
}

static enum verdict judge(struct fake *fake, const char *event, uint64_t rise, uint64_t seconds,
			  uint64_t running_percent)
{
	size_t bytes = sizeof(struct tick_slot) + sizeof(struct bpf_perf_event_value);
	AUTO_FREE struct tick_slot *before = xcalloc(1, bytes);
	AUTO_FREE struct tick_slot *after = xcalloc(1, bytes);
	struct event_group group;
	struct event_set set;

	fake_resolve(fake, event);
	set = set_of(fake, &group, 1);
	after->time_ns = seconds * NS_PER_S;
	before->events[0] = (struct bpf_perf_event_value){ 7, 1, 1 };
	after->events[0] =
		(struct bpf_perf_event_value){ 7 + rise, 1 + after->time_ns,
					       1 + after->time_ns / 100 * running_percent };
	return tampering_judge(&set, before, after);
}

static void jumps_and_standstills_are_impossible(void **state)
{
	const uint64_t jump = 1ULL << 47;
	struct fake *fake = *state;

	fake_pmu(fake, "cpu", X86_CORE);
	fake_pmu(fake, "power",
		 "type 8 cpumask 0 format/event config:0-7 events/energy-pkg event=2");
	fake_channels(fake, 1);
	fake_boot(fake, "skylake-sp");
	assert_int_equal(judge(fake, "CPU_CLK_UNHALTED_CORE", jump, 3600, 100), COUNTS_IMPOSSIBLE);
	assert_int_equal(judge(fake, "cycles", 7 * NS_PER_S, 1, 100), COUNTS_POSSIBLE);
	assert_int_equal(judge(fake, "instructions", 60 * NS_PER_S, 1, 100), COUNTS_POSSIBLE);
	assert_int_equal(judge(fake, "r01c2", jump, 60, 100), COUNTS_IMPOSSIBLE);
	assert_int_equal(judge(fake, "CAS_COUNT_RD", jump, 60, 100), COUNTS_IMPOSSIBLE);
	assert_int_equal(judge(fake, "power/energy-pkg/", 1000ULL << 32, 1, 100), COUNTS_POSSIBLE);

	assert_int_equal(judge(fake, "INSTR_RETIRED_ANY", 0, 1, 100), COUNTS_IMPOSSIBLE);
	assert_int_equal(judge(fake, "cycles:u", 0, 1, 100), COUNTS_NO_USER_MODE);
	assert_int_equal(judge(fake, "cycles", 0, 1, 50), COUNTS_POSSIBLE);
	assert_int_equal(judge(fake, "r01c2", 0, 1, 100), COUNTS_POSSIBLE);
	assert_int_equal(judge(fake, "cpu-clock", 0, 1, 100), COUNTS_POSSIBLE);
}

static void user_time_is_found_for_rising_cpus(void **state)
{
	struct span stat = span_of("cpu  90 9 0\ncpu0 10 1 0\ncpu2 30 3 0\ncpu10 50 5 0\nintr 7\n");

	assert_int_equal(tampering_take_user_ticks(&stat, 1), 0);
	assert_int_equal(tampering_take_user_ticks(&stat, 2), 33);
	assert_int_equal(tampering_take_user_ticks(&stat, 10), 55);
	assert_int_equal(tampering_take_user_ticks(&stat, 11), 0);
}

static void a_sliver_gets_no_number(void **state)
{
	const struct bpf_perf_event_value before = { 0, 1, 1 };
	struct bpf_perf_event_value after = { 10, 1001, 51 };

	assert_int_equal(event_difference(&before, &after).count, 200);
	after.running--;
	assert_int_equal(event_difference(&before, &after).state, STATE_MISSING);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		fake_test(a_core_event_leads_on_amd),
		fake_test(the_slots_lead_their_metrics_even_if_events_take_turns),
		fake_test(groups_without_metrics_share_the_slots),
		fake_test(members_and_shared_events_get_the_times_of_their_leader),
		fake_test(equal_events_are_opened_once_only_if_all_fit),
		fake_test(granite_rapids_needs_no_names_for_memory_events),
		fake_test(jumps_and_standstills_are_impossible),
		cmocka_unit_test(user_time_is_found_for_rising_cpus),
		cmocka_unit_test(a_sliver_gets_no_number),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
