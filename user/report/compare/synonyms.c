#include "report/compare/synonyms.h"

#include <ctype.h>

#include "lib/base/alloc.h"
#include "report/import/perf_name.h"

#define NAMES_MAX 5

/* In capitals, and with _ for -. The first name stands for the others. */
static const char *const same[][NAMES_MAX] = {
	{ "INSTRUCTIONS", "INSTR_RETIRED_ANY", "RETIRED_INSTRUCTIONS", "INST_RETIRED",
	  "INST_RETIRED_ANY" },
	{ "CYCLES", "CPU_CYCLES", "CPU_CLK_UNHALTED_CORE", "CPU_CLOCKS_UNHALTED",
	  "CPU_CLK_UNHALTED_THREAD" },
	{ "REF_CYCLES", "CPU_CLK_UNHALTED_REF", "CPU_CLK_UNHALTED_REF_TSC" },
	{ "ACTUAL_CPU_CLOCK", "MSR/APERF/" },
	{ "MAX_CPU_CLOCK", "MSR/MPERF/" },
	{ "BRANCHES", "BRANCH_INSTRUCTIONS", "BR_INST_RETIRED_ALL_BRANCHES", "RETIRED_BRANCH_INSTR",
	  "BR_RETIRED" },
	{ "BRANCH_MISSES", "BR_MISP_RETIRED_ALL_BRANCHES", "RETIRED_MISP_BRANCH_INSTR",
	  "BR_MIS_PRED_RETIRED" },
	{ "L1_ICACHE_LOADS", "ICACHE_ACCESSES", "ICACHE_FETCHES", "L1I_CACHE" },
	{ "L1_ICACHE_LOAD_MISSES", "ICACHE_MISSES", "ICACHE_64B_IFTAG_MISS", "L1I_CACHE_REFILL" },
	{ "CONTEXT_SWITCHES", "CS" },
	{ "CPU_MIGRATIONS", "MIGRATIONS" },
	{ "PAGE_FAULTS", "FAULTS" },
	{ "PWR_PKG_ENERGY", "RAPL_PKG_ENERGY", "POWER/ENERGY_PKG/ [JOULES]" },
	{ "PWR_PP0_ENERGY", "POWER/ENERGY_CORES/ [JOULES]" },
	{ "PWR_DRAM_ENERGY", "POWER/ENERGY_RAM/ [JOULES]" },
};

static const char *const close_to[][NAMES_MAX] = {
	{ "CYCLES", "ACTUAL_CPU_CLOCK" },
	{ "REF_CYCLES", "MAX_CPU_CLOCK" },
};

static struct span first_name(const char *const table[][NAMES_MAX], size_t count, struct span name)
{
	for (size_t row = 0; row < count; row++)
		for (size_t i = 1; i < NAMES_MAX && table[row][i]; i++)
			if (span_is(name, table[row][i]))
				return span_of(table[row][0]);
	return name;
}

bool synonym_add_key(struct buffer *key, struct span name)
{
	struct span event = perf_name_parse(name).event, nearest;
	AUTO_BUFFER struct buffer plain = { 0 };

	if (span_starts(event, "cpu/") && event.length > strlen("cpu//") &&
	    event.data[event.length - 1] == '/')
		event = (struct span){ event.data + strlen("cpu/"),
				       event.length - strlen("cpu//") };
	for (size_t i = 0; i < event.length; i++) {
		char letter = (char)toupper((unsigned char)event.data[i]);

		if (letter == '-' || letter == '.')
			letter = '_';
		buffer_add_char(&plain, letter);
	}
	event = first_name(same, ARRAY_SIZE(same), buffer_span(&plain));
	nearest = first_name(close_to, ARRAY_SIZE(close_to), event);
	buffer_add_span(key, nearest);
	return !span_equals(nearest, event);
}
