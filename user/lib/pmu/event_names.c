#include "lib/pmu/event_names.h"

#include <stdio.h>

#include "lib/base/alloc.h"
#include "lib/pmu/data.h"

#define HARDWARE(name) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name
#define SOFTWARE(name) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##name

struct generic_event {
	char name[32];
	uint32_t type;
	uint32_t config;
};

static const struct generic_event plain_events[] = {
	{ "instructions", HARDWARE(INSTRUCTIONS) },
	{ "cycles", HARDWARE(CPU_CYCLES) },
	{ "cpu-cycles", HARDWARE(CPU_CYCLES) },
	{ "ref-cycles", HARDWARE(REF_CPU_CYCLES) },
	{ "bus-cycles", HARDWARE(BUS_CYCLES) },
	{ "cache-references", HARDWARE(CACHE_REFERENCES) },
	{ "cache-misses", HARDWARE(CACHE_MISSES) },
	{ "branches", HARDWARE(BRANCH_INSTRUCTIONS) },
	{ "branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS) },
	{ "branch-misses", HARDWARE(BRANCH_MISSES) },
	{ "stalled-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND) },
	{ "idle-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND) },
	{ "stalled-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND) },
	{ "idle-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND) },
	{ "cpu-clock", SOFTWARE(CPU_CLOCK) },
	{ "task-clock", SOFTWARE(TASK_CLOCK) },
	{ "page-faults", SOFTWARE(PAGE_FAULTS) },
	{ "faults", SOFTWARE(PAGE_FAULTS) },
	{ "minor-faults", SOFTWARE(PAGE_FAULTS_MIN) },
	{ "major-faults", SOFTWARE(PAGE_FAULTS_MAJ) },
	{ "context-switches", SOFTWARE(CONTEXT_SWITCHES) },
	{ "cs", SOFTWARE(CONTEXT_SWITCHES) },
	{ "cpu-migrations", SOFTWARE(CPU_MIGRATIONS) },
	{ "migrations", SOFTWARE(CPU_MIGRATIONS) },
	{ "alignment-faults", SOFTWARE(ALIGNMENT_FAULTS) },
	{ "emulation-faults", SOFTWARE(EMULATION_FAULTS) },
	{ "cgroup-switches", SOFTWARE(CGROUP_SWITCHES) },
};

/* In the order of the kernel's numbers. Each operation has its accesses, then its misses. */
static const char *const caches[] = { "L1-dcache", "L1-icache", "LLC", "dTLB",
				      "iTLB",	   "branch",	"node" };
static const char *const operations[] = { "loads",	  "load-misses", "stores",
					  "store-misses", "prefetches",	 "prefetch-misses" };

/* False past the last one. */
static bool generic_event_at(size_t index, struct generic_event *event)
{
	size_t cache, operation;

	if (index < ARRAY_SIZE(plain_events)) {
		*event = plain_events[index];
		return true;
	}
	index -= ARRAY_SIZE(plain_events);
	cache = index / ARRAY_SIZE(operations);
	operation = index % ARRAY_SIZE(operations);
	if (cache >= ARRAY_SIZE(caches))
		return false;
	snprintf(event->name, sizeof(event->name), "%s-%s", caches[cache], operations[operation]);
	event->type = PERF_TYPE_HW_CACHE;
	event->config = (uint32_t)(cache | operation / 2 << 8 | operation % 2 << 16);
	return true;
}

bool generic_event_find(const char *name, struct perf_event_attr *attr)
{
	AUTO_FREE char *dashed = xstrdup(name);
	struct generic_event event;

	for (char *c = dashed; (c = strchr(c, '_'));)
		*c = '-';
	for (size_t i = 0; generic_event_at(i, &event); i++) {
		if (strcasecmp(dashed, event.name) == 0) {
			attr->type = event.type;
			attr->config = event.config;
			return true;
		}
	}
	return false;
}

struct span event_table(const struct cpu_model *model)
{
	struct data_file file;

	return data_find("events", span_of(model->vendor), &file) ? file.text : span_of("");
}

bool event_table_take(struct span *rest, struct table_row *row)
{
	struct span line;

	while (span_take_line(rest, &line)) {
		row->name = span_take_word(&line);
		if (!row->name.length || row->name.data[0] == '#')
			continue;
		row->models = span_take_word(&line);
		row->code = span_take_word(&line);
		row->witness = span_take_word(&line);
		return true;
	}
	return false;
}

bool event_table_find(const struct cpu_model *model, const char *name, struct table_row *row)
{
	for (struct span rest = event_table(model); event_table_take(&rest, row);)
		if (span_is_any_case(row->name, name) && cpu_model_in(model, row->models))
			return true;
	return false;
}

void event_names_offer(const struct cpu_model *model, struct nearest *nearest)
{
	struct generic_event event;
	struct table_row row;

	for (struct span rest = event_table(model); event_table_take(&rest, &row);)
		if (cpu_model_in(model, row.models))
			nearest_offer(nearest, row.name);
	for (size_t i = 0; generic_event_at(i, &event); i++)
		nearest_offer(nearest, span_of(event.name));
}
