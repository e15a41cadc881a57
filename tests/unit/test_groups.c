/* Built-in groups, the choice of the default, and group files. */
#include <errno.h>

#include "fake_machine.h"
#include "lib/pmu/data.h"
#include "lib/pmu/definition.h"
#include "lib/pmu/event_names.h"

#define FILE_TEXT                                                                              \
	"SHORT Stalls\n\nEVENTSET\nFIXC0 INSTR_RETIRED_ANY\nPMC0:EDGEDETECT ICACHE_MISSES\n\n" \
	"METRICS\nLong stalls [%] 100*PMC0:EDGEDETECT/FIXC0\nShort ones PMC0\n\nLONG\nMETRICS\n"
#define FILE_ROWS                                                                     \
	"FIXC0 INSTR_RETIRED_ANY raw:0xc0|PMC0:EDGEDETECT ICACHE_MISSES raw:0x40280|" \
	"Long stalls [%]=100*PMC0:EDGEDETECT/FIXC0|Short ones=PMC0|"

/* A misspelt role or event would silently drop a metric, and so leave its event unused. */
static void assert_every_event_is_used(struct fake *fake)
{
	const struct schema *schema = fake->group->schema;

	assert_null(strstr(fake_rows(fake), "unconfirmed"));
	for (size_t i = 0; i < schema->field_count; i++) {
		bool used = strcmp(schema->fields[i].name, "CPU_CLOCK") == 0;

		for (size_t k = 0; k < schema->metric_count; k++)
			used |= strstr(schema->metrics[k].text, schema->fields[i].counter) != NULL;
		if (!used)
			fail_msg("%s: %s", fake->machine.model->name, fake_rows(fake));
	}
}

static void every_group_resolves_on_every_model_that_it_names(void **state)
{
	struct fake *fake = *state;

	fake->machine.on_paper = true;
	for (const struct cpu_model *model = cpu_models; model->name; model++) {
		bool is_recent_server = cpu_model_in(
			model,
			span_of("skylake-sp,cascadelake,icelake-sp..graniterapids,zen2..zen5"));

		fake->machine.model = model;
		for (struct data_file file = { 0 }; data_next("groups", &file);) {
			AUTO_DEFINITION struct definition def = { 0 };
			AUTO_FREE char *name = span_dup(file.name);

			assert_int_equal(
				definition_parse_builtin(file.text, model, &def, &fake->err), 0);
			assert_true(def.is_for_model || !is_recent_server);
			if (!def.is_for_model)
				continue;
			fake_resolve(fake, name);
			assert_every_event_is_used(fake);
		}
		fake_resolve(fake, model->type_name ? "ICACHE" : NULL);
		assert_contains(fake_rows(fake), "|CPI=");
		assert_contains(fake_rows(fake), "|L1I miss rate=");
	}
}

static void every_row_of_the_tables_is_the_only_one_for_its_models(void **state)
{
	for (const struct cpu_model *model = cpu_models; model->name; model++) {
		struct table_row row, found;

		for (struct span rest = event_table(model); event_table_take(&rest, &row);) {
			AUTO_FREE char *name = span_dup(row.name);

			if (!cpu_model_in(model, row.models))
				continue;
			assert_true(event_table_find(model, name, &found));
			assert_ptr_equal(found.name.data, row.name.data);
		}
	}
}

static void formulas_follow_the_counters_that_remain(void **state)
{
	struct fake *fake = *state;

	fake_pmu(fake, "cpu", X86_CORE);
	fake_pmu(fake, "msr",
		 "type 8 format/event config:0-63 events/aperf event=0x01 events/mperf event=0x02");
	fake_boot(fake, "zen3");
	fake_resolve(fake, "icache");
	assert_contains(
		fake_rows(fake),
		"FIXC1 ACTUAL_CPU_CLOCK msr:0x1|FIXC2 MAX_CPU_CLOCK msr:0x2|PMC0 RETIRED_INSTRUCTIONS raw:0xc0|PMC1 ICACHE_FETCHES");
	assert_contains(
		fake_rows(fake),
		"|CPI=FIXC1/PMC0|L1I request rate=PMC1/PMC0|L1I miss rate=(PMC2+PMC3)/PMC0|");
	fake_resolve(fake, "BRANCH");
	assert_contains(fake_rows(fake),
			"|Clock [MHz]=1.E-06*(FIXC1/FIXC2)/inverseClock|CPI=PMC1/PMC0|");

	fake->machine.user_only = true;
	fake_resolve(fake, "BRANCH");
	assert_contains(fake_rows(fake),
			"PMC1 CPU_CLOCKS_UNHALTED raw:0x76|PMC2 RETIRED_BRANCH_INSTR");
	assert_contains(fake_rows(fake), "=PMC1*inverseClock|CPI=PMC1/PMC0|Branch rate=PMC2/PMC0|");
}

static int lacks_reference_cycles(const struct perf_event_attr *attr, int cpu)
{
	return attr->type == PERF_TYPE_HARDWARE && attr->config == PERF_COUNT_HW_REF_CPU_CYCLES ?
		       ENODATA :
		       0;
}

static int counts_the_basics(const struct perf_event_attr *attr, int cpu)
{
	return attr->type == PERF_TYPE_HARDWARE && attr->config <= PERF_COUNT_HW_INSTRUCTIONS ?
		       0 :
		       ENOENT;
}

static int counts_software(const struct perf_event_attr *attr, int cpu)
{
	return attr->type == PERF_TYPE_SOFTWARE ? 0 : EBUSY;
}

static int denies(const struct perf_event_attr *attr, int cpu)
{
	return EACCES;
}

static void the_default_is_the_best_that_opens(void **state)
{
	struct fake *fake = *state;

	fake_boot(fake, "haswell");
	fake_resolve(fake, NULL);
	assert_string_equal(fake->group->schema->name, "SOFT");
	assert_contains(fake->err.cause, "no PMU");

	fake_pmu(fake, "cpu", X86_CORE);
	fake_boot(fake, "haswell");
	fake->machine.try_event = lacks_reference_cycles;
	fake_resolve(fake, NULL);
	assert_string_equal(fake->err.cause, "");
	assert_contains(
		fake_rows(fake),
		"raw:0x3c|PMC0 ICACHE_ACCESSES raw:0x380|PMC1 ICACHE_MISSES raw:0x280|Runtime");
	assert_null(strstr(fake_rows(fake), "Clock [MHz]"));

	fake->machine.try_event = counts_the_basics;
	fake_resolve(fake, NULL);
	assert_string_equal(fake->group->schema->name, "ICACHE_LITE");
	assert_string_equal(fake_rows(fake),
			    "PMC0 INSTRUCTIONS hardware:0x1|PMC1 CYCLES hardware:0|"
			    "Runtime (RDTSC) [s]=time|CPI=PMC1/PMC0|");
	fake_refuses(fake, "ICACHE", "cannot count INSTR_RETIRED_ANY");

	fake->machine.try_event = counts_software;
	fake_resolve(fake, NULL);
	assert_string_equal(fake->group->schema->name, "SOFT");
	assert_contains(fake->err.cause, "busy");

	fake->machine.try_event = denies;
	fake_refuses(fake, NULL, "no privilege");
}

static void arm_events_that_would_count_nothing_are_refused(void **state)
{
	struct fake *fake = *state;

	fake_pmu(fake, "armv8_pmuv3_0",
		 "type 8 cpus 0-3 format/event config:0-15 "
		 "events/inst_retired event=0x0008 events/cpu_cycles event=0x0011");
	fake_boot(fake, "neoverse-n1");
	assert_int_equal(fake_resolve(fake, "INST_RETIRED")->attr.config, 8);
	fake_refuses(fake, "ICACHE", "cannot count L1I_CACHE");
}

static const char *saved(struct fake *fake, struct span text)
{
	static char path[128];

	fake_write(fake, "files", "my stalls.txt", text);
	snprintf(path, sizeof(path), "%s/files/my stalls.txt", fake->root);
	fake->machine.model = cpu_model_find(span_of("haswell"));
	fake->machine.on_paper = true;
	return path;
}

static void a_file_reads_the_same_however_it_was_saved(void **state)
{
	static const char *const texts[] = {
		FILE_TEXT,
		"\xef\xbb\xbf"
		"eventset\r\n FIXC0\tINSTR_RETIRED_ANY \r\n\r\nPMC0:EDGEDETECT\xc2\xa0ICACHE_MISSES # why\r\n"
		"Metrics\r\nLong stalls [%]\t100*PMC0:EDGEDETECT/FIXC0 \r\n# a comment\r\nShort ones PMC0",
		"Our stalls, second try\n======\n\n" FILE_TEXT,
	};
	struct fake *fake = *state;

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		fake_resolve(fake, saved(fake, span_of(texts[i])));
		assert_string_equal(fake_rows(fake), FILE_ROWS);
		assert_string_equal(fake->group->schema->name, "my_stalls");
	}
	assert_string_equal(fake->group->summary, "Stalls");
}

static void text_after_the_metrics_needs_no_keyword(void **state)
{
	static const char *const texts[] = {
		"-\nNotes for whoever runs this.",
		"Formulas:\nRate = PMC0/time",
		"PMC0 counts switches over time",
		"LONG Notes on the same line",
	};
	struct fake *fake = *state;

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		AUTO_FREE char *text = xasprintf(
			"EVENTSET\nPMC0 cs\nMETRICS\n\nA PMC0\n\nB [s] time\n\nC 2*PMC0\n\n%s\n",
			texts[i]);

		fake_resolve(fake, saved(fake, span_of(text)));
		assert_string_equal(fake_rows(fake),
				    "PMC0 cs software:0x3|A=PMC0|B [s]=time|C=2*PMC0|");
		assert_string_equal(fake->group->description, texts[i]);
	}
}

static void boxes_that_a_smaller_chip_lacks_add_nothing(void **state)
{
	struct fake *fake = *state;
	AUTO_FREE char *path = NULL;

	fake_channels(fake, 1);
	fake_pmu(fake, "uncore_hbm_0", "type 40 " IMC);
	fake_pmu(fake, "uncore_hbm_1", "type 41 " IMC);
	path = xstrdup(saved(fake, span_of("EVENTSET\nMBOX0C0 CAS_COUNT_RD\n"
					   "HBM0C0 CAS_COUNT_RD\nHBM1C0 CAS_COUNT_RD\n"
					   "HBM2C0 CAS_COUNT_RD\nMETRICS\n"
					   "Sum HBM0C0+HBM1C0+HBM2C0\nThird HBM2C0/time\n"
					   "Mean avg(HBM1C0,HBM2C0)\n")));
	fake->machine.on_paper = false;
	fake_boot(fake, "sapphirerapids");
	fake_resolve(fake, path);
	assert_string_equal(fake_rows(fake), "MBOX0C0 CAS_COUNT_RD:MBOX0C0 uncore_imc_0:0xcf05|"
					     "HBM0C0 CAS_COUNT_RD:HBM0C0 uncore_hbm_0:0xcf05|"
					     "HBM1C0 CAS_COUNT_RD:HBM1C0 uncore_hbm_1:0xcf05|"
					     "Sum=HBM0C0+HBM1C0+0|");
	fake_refuses(fake, "CAS_COUNT_RD:HBM0C0,CAS_COUNT_RD:HBM2C0", "has 2 PMUs");
}

static const struct event *resolve_file_on(struct fake *fake, const char *model, const char *text)
{
	const char *path = saved(fake, span_of(text));

	fake->machine.on_paper = false;
	fake_boot(fake, model);
	return fake_resolve(fake, path);
}

static void a_code_that_linux_lists_for_older_models_is_marked(void **state)
{
	static const char text[] = "EVENTSET\nPMC0 L1D_REPLACEMENT\nPMC1 L1D_M_EVICT\n"
				   "METRICS\nIn PMC0\nBoth PMC0+PMC1\nBoth pmc1\n";
	struct fake *fake = *state;

	fake_pmu(fake, "cpu", X86_CORE);
	resolve_file_on(fake, "sandybridge", text);
	assert_null(strstr(fake_rows(fake), "unconfirmed"));
	resolve_file_on(fake, "haswell-ep", text);
	assert_string_equal(
		fake_rows(fake),
		"PMC0 L1D_REPLACEMENT raw:0x151|PMC1 L1D_M_EVICT (unconfirmed) raw:0x451|"
		"In=PMC0|Both (unconfirmed)=PMC0+PMC1|Both (unconfirmed) (2)=pmc1|");
}

/* As Linux does on a CPU that has the metrics. */
static int refuses_lone_metrics(const struct perf_event_attr *attr, int cpu)
{
	return attr->config >= 0x8000 ? EINVAL : 0;
}

static int opens_anything(const struct perf_event_attr *attr, int cpu)
{
	return 0;
}

static void topdown_metrics_are_shares_of_their_slots(void **state)
{
	struct fake *fake = *state;
	const struct event *events;

	fake_pmu(fake, "cpu",
		 X86_CORE " events/slots event=0x00,umask=0x4"
			  " events/topdown-be-bound event=0x00,umask=0x83");
	fake->machine.try_event = refuses_lone_metrics;
	events = resolve_file_on(fake, "sapphirerapids",
				 "EVENTSET\nPMC0 TOPDOWN_BACKEND_BOUND_SLOTS\nTMA3 BACKEND_BOUND\n"
				 "FIXC3 TOPDOWN_SLOTS\nMETRICS\nBack End [%] TMA3*100\n");
	assert_contains(fake_rows(fake),
			"|TMA3 BACKEND_BOUND cpu:0x8300|FIXC3 TOPDOWN_SLOTS cpu:0x400|"
			"Back End [%]=(TMA3/FIXC3)*100|");
	assert_int_equal(events[0].topdown, TOPDOWN_NONE);
	assert_int_equal(events[1].topdown, TOPDOWN_METRIC);
	assert_int_equal(events[2].topdown, TOPDOWN_SLOTS);
	fake_refuses(fake, "cpu/topdown-be-bound/", "add TOPDOWN_SLOTS");
	fake->machine.try_event = opens_anything;
	fake_refuses(fake, "TOPDOWN_SLOTS,BACKEND_BOUND", "stands still");
}

static void cache_lookups_have_a_filter_of_states(void **state)
{
	struct fake *fake = *state;

	fake_pmu(fake, "uncore_cbox_0", "type 20 format/filter_state config1:17-23 " IMC);
	fake_pmu(fake, "uncore_cbox_1", "type 21 format/filter_state config1:17-23 " IMC);
	resolve_file_on(fake, "haswell-ep",
			"EVENTSET\nCBOX0C0:STATE=0x1 LLC_LOOKUP_ANY\nCBOX1C0 LLC_LOOKUP_ANY\n"
			"CBOX2C0:STATE=0x1 LLC_LOOKUP_ANY\n"
			"METRICS\nSum CBOX0C0:STATE=0x1+CBOX1C0+CBOX2C0:STATE=0x1\n");
	assert_string_equal(fake_rows(fake),
			    "CBOX0C0:STATE=0x1 LLC_LOOKUP_ANY:CBOX0C0 uncore_cbox_0:0x1134:0x20000|"
			    "CBOX1C0 LLC_LOOKUP_ANY:CBOX1C0 uncore_cbox_1:0x1134:0x3e0000|"
			    "Sum=CBOX0C0:STATE=0x1+CBOX1C0+0|");
	fake_refuses(fake, "LLC_VICTIMS_M:CBOX0C0:STATE=0x1", "STATE needs a cache lookup");
	fake_refuses(fake, "LLC_LOOKUP_ANY:CBOX0C0:STATE=0x0", "counts nothing");
}

static void graces_memory_is_counted_on_each_socket(void **state)
{
	struct fake *fake = *state;
	const struct event *events;

	fake_pmu(fake, "nvidia_scf_pmu_0",
		 "type 20 cpumask 0 format/event config:0-31 events/cmem_rd_data event=0x1a5");
	fake_pmu(fake, "nvidia_scf_pmu_1",
		 "type 21 cpumask 72 format/event config:0-31 events/cmem_rd_data event=0x1a5");
	events = resolve_file_on(fake, "neoverse-v2", "EVENTSET\nSCF0 CMEM_RD_DATA\n");
	assert_string_equal(fake_rows(fake), "SCF0 CMEM_RD_DATA nvidia_scf_pmu:0x1a5|");
	assert_int_equal(fake->group->event_count, 2);
	assert_true(events[1].shared && cpuset_has(events[1].cpus, 72));
}

static void a_wrong_file_is_refused_with_its_line(void **state)
{
	static const char *const cases[][2] = {
		{ "", "names no events" },
		{ "EVENTSET\n\nPMC0 ICACHE_MISS",
		  "line 3: unknown event 'ICACHE_MISS' for the CPU model haswell; the nearest are ICACHE_MISSES" },
		{ "EVENTSET\nICACHE_MISSES", "line 2: 'ICACHE_MISSES' is no line" },
		{ "EVENTSET\nTMP0 TEMP_CORE", "line 2: event TEMP_CORE: the counter 'TMP0'" },
		{ "EVENTSET\nPMC0 cs\nMETRICS\nRate PMC1/time",
		  "line 4: formula 'PMC1/time': unknown name" },
		{ "EVENTSET\nPMC0 cs\nMETRICS\nRate PMC0 / time",
		  "line 4: a blank cuts the formula" },
		{ "EVENTSET\nPMC0 cs\nMETRICS\nRate PMC0 -1", "line 4: a blank cuts the formula" },
		{ "EVENTSET\nPMC0 cs\nMETRICS\nRate 2*PMC0 +1",
		  "line 4: a blank cuts the formula" },
		{ "EVENTSET\nPMC0 cs\nMETRICS\n\x1b[2J PMC0", "control character" },
		{ "EVENTSET\nPMC0 cs\nMETRICS\nA PMC0\n\nB PMC1", "line 6: formula 'PMC1'" },
		{ "EVENTSET\nPMC0 cs\nMETRICS\nA PMC0\n\nB PMC0 / time", "line 6: a blank cuts" },
		{ "REQUIRE_NOHT\nEVENTSET\nPMC0 cs", "SMT is on" },
	};
	struct fake *fake = *state;

	fake->machine.smt_active = true;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		fake_refuses(fake, saved(fake, span_of(cases[i][0])), cases[i][1]);
	fake_refuses(fake, saved(fake, (struct span){ "\xff\xfeS\0H\0", 6 }), "save it as UTF-8");
	fake_refuses(fake, "/dev/zero", "larger than 256 KiB");
	fake_refuses(fake, "absent.txt", "No such file");
}

static void a_group_has_limits(void **state)
{
	AUTO_BUFFER struct buffer text = { 0 };
	struct fake *fake = *state;

	buffer_add(&text, "EVENTSET\n");
	for (int i = 0; i < SCHEMA_FIELDS_MAX; i++)
		buffer_printf(&text, "PMC%d cs\n", i);
	buffer_add(&text, "METRICS\n");
	for (int i = 0; i < SCHEMA_METRICS_MAX; i++)
		buffer_add(&text, "Rate PMC1/time\n");
	fake_resolve(fake, saved(fake, buffer_span(&text)));
	assert_contains(fake_rows(fake), "|Rate=PMC1/time|Rate (2)=");
	buffer_add(&text, "EVENTSET\nSW0 cs\n");
	fake_refuses(fake, saved(fake, buffer_span(&text)), "more than 256 events");
	text.length -= strlen("EVENTSET\nSW0 cs\n");
	buffer_add(&text, "Rate PMC1/time\n");
	fake_refuses(fake, saved(fake, buffer_span(&text)), "more than 128 metrics");
}

static void likwids_folder_is_searched_after_the_built_in_groups(void **state)
{
	struct fake *fake = *state;

	saved(fake, span_of(""));
	setenv("HOME", fake->root, 1);
	unsetenv("SUDO_USER");
	fake_write(fake, ".likwid/groups/haswell", "MINE.txt", span_of(FILE_TEXT));
	fake_write(fake, ".likwid/groups/haswell", "L3.txt", span_of(FILE_TEXT));
	fake_write(fake, ".likwid/groups/haswell", "SOFT.txt", span_of(FILE_TEXT));
	fake_resolve(fake, "MINE");
	assert_string_equal(fake_rows(fake), FILE_ROWS);
	fake_resolve(fake, "L3");
	assert_string_equal(fake_rows(fake), FILE_ROWS);
	fake_resolve(fake, "SOFT");
	assert_contains(fake_rows(fake), "PAGE_FAULTS");
}

static void damaged_input_gives_a_group_or_a_cause(void **state)
{
	AUTO_BUFFER struct buffer text = { 0 };
	struct fake *fake = *state;
	uint64_t seed = 1;

	for (int round = 0; round < 1000; round++) {
		random_damage(&seed, span_of(FILE_TEXT), &text);
		assert_true(!fake_try(fake, saved(fake, buffer_span(&text))) ==
			    !!fake->err.cause[0]);
		random_damage(
			&seed,
			span_of("cs:u,cpu/event=1,inv/,r1c2:PMC3:THRESHOLD=0x2,CAS_COUNT_RD:MBOX1C0"),
			&text);
		assert_true(!fake_try(fake, buffer_string(&text)) == !!fake->err.cause[0]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		fake_test(every_group_resolves_on_every_model_that_it_names),
		cmocka_unit_test(every_row_of_the_tables_is_the_only_one_for_its_models),
		fake_test(formulas_follow_the_counters_that_remain),
		fake_test(the_default_is_the_best_that_opens),
		fake_test(arm_events_that_would_count_nothing_are_refused),
		fake_test(a_file_reads_the_same_however_it_was_saved),
		fake_test(text_after_the_metrics_needs_no_keyword),
		fake_test(boxes_that_a_smaller_chip_lacks_add_nothing),
		fake_test(a_code_that_linux_lists_for_older_models_is_marked),
		fake_test(topdown_metrics_are_shares_of_their_slots),
		fake_test(cache_lookups_have_a_filter_of_states),
		fake_test(graces_memory_is_counted_on_each_socket),
		fake_test(a_wrong_file_is_refused_with_its_line),
		fake_test(a_group_has_limits),
		fake_test(likwids_folder_is_searched_after_the_built_in_groups),
		fake_test(damaged_input_gives_a_group_or_a_cause),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
