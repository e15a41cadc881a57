/* Names of events, and the kinds of PMU that count them. */
#include <sanitizer/lsan_interface.h>

#include <errno.h>

#include "fake_machine.h"
#include "sampler/sources/counters/event_set.h"

/* `make check` links no sanitizer. */
#pragma weak __lsan_disable
#pragma weak __lsan_enable

static void cpus_are_known_by_their_ids(void **state)
{
	static const char *const cases[][2] = {
		{ "GenuineIntel-6-3c-3", "haswell" },
		{ "GenuineIntel-6-55-4", "skylake-sp" },
		{ "GenuineIntel-6-55-7", "cascadelake" },
		{ "GenuineIntel-6-ad-1", "graniterapids" },
		{ "GenuineIntel-6-97-2", "unknown" },
		{ "AuthenticAMD-17-01-2", "zen1" },
		{ "AuthenticAMD-17-31-0", "zen2" },
		{ "AuthenticAMD-19-01-1", "zen3" },
		{ "AuthenticAMD-19-11-1", "zen4" },
		{ "AuthenticAMD-19-a0-2", "zen4" },
		{ "AuthenticAMD-1a-02-1", "zen5" },
		{ "AuthenticAMD-1a-50-0", "unknown" },
		{ "arm-41-d4f", "neoverse-v2" },
		{ "arm-46-001", "a64fx" },
		{ "arm-41-d08", "unknown" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_string_equal(cpu_model_of_id(cases[i][0])->name, cases[i][1]);
}

static void a_list_takes_every_form_of_name(void **state)
{
	struct fake *fake = *state;

	fake_pmu(fake, "cpu", X86_CORE " events/mem-stores event=0xd0,umask=0x82");
	fake_boot(fake, "haswell");
	fake_resolve(
		fake,
		"cycles, dTLB-store-misses,cs,r01c2,cpu/event=0x3c,umask=1,inv/,"
		"cpu/mem-stores/,icache_misses,ICACHE_ACCESSES:PMC1:THRESHOLD=0x10:INVERT,cs,");
	assert_string_equal(
		fake_rows(fake),
		"PMC0 cycles hardware:0|PMC2 dTLB-store-misses cache:0x10103|"
		"PMC3 cs:PMC3 software:0x3|PMC4 r01c2 raw:0x1c2|"
		"PMC5 cpu/event=0x3c,umask=1,inv/ cpu:0x80013c|PMC6 cpu/mem-stores/ cpu:0x82d0|"
		"PMC7 icache_misses raw:0x280|"
		"PMC1:THRESHOLD=0x10:INVERT ICACHE_ACCESSES raw:0x10800380|PMC8 cs:PMC8 software:0x3|");
	assert_string_equal(fake->group->schema->name, "CUSTOM");
	assert_true(fake->group->is_list);
	assert_int_equal(fake->group->events[4].attr.type, PERF_TYPE_RAW);
	assert_int_equal(fake->group->events[4].attr.config, 0x80013c);
	assert_null(fake->group->events[4].cpus);
}

static void wrong_names_are_told_apart(void **state)
{
	struct fake *fake = *state;

	fake_boot(fake, "haswell");
	fake_refuses(fake, "cycles", "has no PMU");
	assert_int_equal(fake->result, EVENT_NO_PMU);
	fake_refuses(fake, "./has no PMU.txt", "has no PMU");
	assert_int_equal(fake->result, EVENT_FAILED);
	fake_refuses(fake, "ICACHE", "has no PMU");
	fake_pmu(fake, "cpu", X86_CORE " events/mem-stores event=0xd0,umask=0x82");
	fake_boot(fake, "haswell");
	fake_refuses(fake, "ICACH", "unknown group or event 'ICACH'; the nearest are ICACHE");
	fake_refuses(fake, "cs,cylces",
		     "unknown event 'cylces' for the CPU model haswell; the nearest are cycles");
	fake_refuses(fake, "FLOPS_DP", "not defined for this CPU");
	fake_refuses(fake, "cpu/mem-store/", "no event 'mem-store'; the nearest are mem-stores");
	fake_refuses(fake, "cpu/umask=0x100/", "does not fit");
	fake_refuses(fake, "cpu/event=3c/", "needs a number");
	fake_refuses(fake, "cpu/event=1", "well-formed");
	fake_refuses(fake, "cpu//", "no event ''");
	fake_refuses(fake, "power/energy-pkg/", "no PMU 'power'");
	fake_refuses(fake, "amd_df/event=7/", "'modprobe amd-uncore'");
	fake_refuses(fake, "uncore_imc/event=4/", "'modprobe intel-uncore'");
	fake_refuses(fake, "cs:PMC0,cycles:PMC0", "PMC0 is used twice");
	fake_refuses(fake, "cs:PMC0:INVERT", "cannot be counted with");
	fake_refuses(fake, "r01c2:PMC0:THRESHOLD=10", "in hex");
	fake_refuses(fake, "r01c2:PMC0:MATCH0=0x1", "not supported");
	fake_refuses(fake, ",", "empty");
}

static void user_mode_leaves_out_what_would_be_false(void **state)
{
	struct fake *fake = *state;
	const struct event *events;

	fake_pmu(fake, "cpu", X86_CORE);
	fake_channels(fake, 1);
	fake_boot(fake, "skylake-sp");
	fake->machine.user_only = true;
	events = fake_resolve(
		fake, "cycles,faults,cs,migrations,cpu-clock,CAS_COUNT_RD,r00c0:PMC9:KERNEL");
	for (size_t i = 0; i < 7; i++) {
		assert_int_equal(events[i].attr.exclude_kernel, i < 2);
		assert_int_equal(events[i].uncountable, i >= 2 && i < 6);
	}
	fake_refuses(fake, "cycles:k", "leave --user out");
	fake->machine.user_only = false;
	events = fake_resolve(fake, "cycles:u,cpu/event=1/k");
	assert_true(events[0].attr.exclude_kernel && !events[0].attr.exclude_user);
	assert_true(events[1].attr.exclude_user && !events[1].attr.exclude_kernel);
}

static int atom_lacks_cache_events(const struct perf_event_attr *attr, int cpu)
{
	return attr->type == PERF_TYPE_HW_CACHE && cpu >= 8 ? ENOENT : 0;
}

static void each_kind_of_core_gets_its_own_event(void **state)
{
	struct fake *fake = *state;
	const struct event *events;

	fake_pmu(fake, "cpu_core", X86_CORE " cpus 0-7");
	fake_pmu(fake, "cpu_atom", "type 10 cpus 8-11 format/event config:0-7");
	fake_boot(fake, "unknown");
	fake->machine.try_event = atom_lacks_cache_events;
	events = fake_resolve(fake, "instructions,LLC-loads,cpu_atom/event=0x71/,cs");
	assert_int_equal(fake->group->event_count, 5);
	assert_int_equal(events[0].attr.config, 10ULL << 32 | PERF_COUNT_HW_INSTRUCTIONS);
	assert_int_equal(events[1].attr.config, 4ULL << 32 | PERF_COUNT_HW_INSTRUCTIONS);
	assert_int_equal(events[0].field, events[1].field);
	assert_int_equal(events[0].cpus->words[0], 0xf00);
	assert_int_equal(events[1].cpus->words[0], 0xff);
	assert_int_equal(events[2].cpus->words[0], 0xff);
	assert_false(events[2].shared);
	assert_int_equal(events[3].attr.type, 10);
	assert_int_equal(events[3].cpus->words[0], 0xf00);
	assert_null(events[4].cpus);
}

static void memory_channels_are_summed_on_the_cpus_that_own_them(void **state)
{
	struct fake *fake = *state;
	const struct event *events;

	fake_pmu(fake, "cpu", X86_CORE);
	fake_pmu(fake, "uncore_imc_free_running_0", "type 99 cpumask 0");
	fake_channels(fake, 12);
	fake_boot(fake, "skylake-sp");
	events = fake_resolve(fake, "MEM") + 3;
	assert_int_equal(fake->group->event_count, 3 + 2 * 12);
	for (size_t i = 0; i < 24; i++) {
		assert_int_equal(events[i].attr.type, 20 + i % 12);
		assert_int_equal(events[i].attr.config, i < 12 ? 0x304 : 0xc04);
		assert_int_equal(events[i].field, 3 + i / 12);
		assert_int_equal(events[i].cpus->words[0], 1 << 24 | 1);
		assert_true(events[i].shared && events[i].scale == 0);
	}
	assert_int_equal(fake_resolve(fake, "CAS_COUNT_RD:MBOX10C0")->attr.type, 30);
	fake_refuses(fake, "CAS_COUNT_RD:MBOX12C0", "has 12 PMUs");
	fake_refuses(fake, "CAS_COUNT_RD:MBOX0C0,CAS_COUNT_RD:MBOX1C0", "2 of this machine's 12");
	fake_refuses(fake, "CAS_COUNT_RD:CBOX0C0", "no event of the cache slices");
}

static void sapphire_rapids_channels_need_no_names_from_the_kernel(void **state)
{
	struct fake *fake = *state;
	const struct event *events;

	fake_pmu(fake, "cpu", X86_CORE);
	fake_pmu(fake, "uncore_imc_0",
		 "type 20 cpumask 0 format/event config:0-7 format/umask config:8-15,32-55");
	fake_boot(fake, "sapphirerapids");
	events = fake_resolve(fake, "MEM") + 3;
	assert_int_equal(events[0].attr.config, 0xcf05);
	assert_int_equal(events[1].attr.config, 0xf005);
}

static void amd_codes_span_several_ranges_of_bits(void **state)
{
	struct fake *fake = *state;

	fake_pmu(fake, "amd_df",
		 "type 11 cpumask 0 format/event config:0-7,32-35,59-60 format/umask config:8-15");
	fake_pmu(fake, "amd_umc_0",
		 "type 12 cpumask 0 format/event config:0-7 format/rdwrmask config:8-9");
	fake_boot(fake, "zen3");
	assert_int_equal(fake_resolve(fake, "DRAM_CHANNEL_7")->attr.config, 0x1000038c7);
	fake_boot(fake, "zen4");
	assert_int_equal(fake_resolve(fake, "CAS_CMD_WR")->attr.config, 0x20a);
}

static void counters_are_opened_anew_before_they_stop(void **state)
{
	struct fake *fake = *state;
	struct event_group counted = { 0 };
	const struct event_set set = { .groups = &counted, .group_count = 1, .event_count = 3 };
	struct bpf_perf_event_value readings[] = { { .counter = UINT64_MAX },
						   { .counter = 1ULL << 46 },
						   { .counter = 1ULL << 61 } };

	fake_pmu(fake, "amd_umc_0", "type 12 cpumask 0");
	fake_pmu(fake, "power", "type 13 cpumask 0");
	fake_boot(fake, "zen4");
	fake_resolve(fake, "cs,amd_umc/config=0x10a/,power/config=2/");
	counted.group = fake->group;
	assert_false(event_set_near_overflow(&set, readings));
	for (size_t i = 1; i < ARRAY_SIZE(readings); i++) {
		readings[i].counter *= 2;
		assert_true(event_set_near_overflow(&set, readings));
		readings[i].counter = 0;
	}
}

static void energy_is_in_nanojoules_for_the_domains_that_exist(void **state)
{
	struct fake *fake = *state;

	fake_pmu(fake, "cpu", X86_CORE);
	fake_pmu(
		fake, "power",
		"type 9 cpumask 0 format/event config:0-7 events/energy-pkg event=0x02 "
		"events/energy-pkg.unit Joules events/energy-pkg.scale 2.3283064365386962890625e-10");
	fake_boot(fake, "icelake-sp");
	assert_true(fake_resolve(fake, "ENERGY")[3].scale * 0x1p32 == 1e9);
	assert_int_equal(fake->group->schema->fields[3].decimals, 9);
	assert_int_equal(fake->group->schema->field_count, 4);
	assert_contains(fake_rows(fake), "|Energy [J]=PWR0|Power [W]=PWR0/time|");
	assert_null(strstr(fake_rows(fake), "DRAM"));
}

static void libpfm_gives_exact_names_their_codes(void **state)
{
#ifdef __x86_64__
	struct fake *fake = *state;

	fake_pmu(fake, "cpu", X86_CORE);
	fake_boot(fake, "haswell");
	setenv("LIBPFM_FORCE_PMU", "hsw", 1);
	/* libpfm 4.13 does not free all that it allocates. */
	if (__lsan_disable)
		__lsan_disable();
	assert_int_equal(fake_resolve(fake, "L2_RQSTS:ALL_CODE_RD")->attr.config & 0xffff, 0xe424);
	fake_refuses(fake, "L2_RQSTS:ALL_CODE", "the nearest are L2_RQSTS:ALL_CODE_RD");
	fake_refuses(fake, "cs,L2_RQSTS_ALL_RFO", "unknown event");
	if (__lsan_enable)
		__lsan_enable();
#else
	print_message("skipped: this machine's libpfm4 has no tables for x86\n");
	skip();
#endif
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(cpus_are_known_by_their_ids),
		fake_test(a_list_takes_every_form_of_name),
		fake_test(wrong_names_are_told_apart),
		fake_test(user_mode_leaves_out_what_would_be_false),
		fake_test(each_kind_of_core_gets_its_own_event),
		fake_test(memory_channels_are_summed_on_the_cpus_that_own_them),
		fake_test(sapphire_rapids_channels_need_no_names_from_the_kernel),
		fake_test(amd_codes_span_several_ranges_of_bits),
		fake_test(counters_are_opened_anew_before_they_stop),
		fake_test(energy_is_in_nanojoules_for_the_domains_that_exist),
		fake_test(libpfm_gives_exact_names_their_codes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
