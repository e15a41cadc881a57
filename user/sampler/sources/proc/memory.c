/* The source of memory levels, paging and OOM kills. */
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/model/meminfo.h"
#include "sampler/sources/proc/proc_file.h"
#include "sampler/sources/source.h"

/* Room for the numbers before our last line to gain digits. */
#define VMSTAT_GROWTH_BYTES 16

enum unit { EVENTS, KIB, PAGES, UNITS };

/* Lines of /proc/vmstat, in its order. */
static const struct {
	const char *key;
	const char *name;
	enum unit unit;
} paging[] = {
	{ "pgpgin ", "page_in_bytes", KIB },   { "pgpgout ", "page_out_bytes", KIB },
	{ "pswpin ", "swap_in_bytes", PAGES }, { "pswpout ", "swap_out_bytes", PAGES },
	{ "pgfault ", "page_faults", EVENTS }, { "pgmajfault ", "major_faults", EVENTS },
	{ "oom_kill ", "oom_kills", EVENTS },
};

struct memory {
	const struct schema *schema;
	struct proc_file meminfo;
	struct proc_file vmstat;
	struct buffer text;
	uint64_t unit_sizes[UNITS];
	struct value previous[ARRAY_SIZE(paging)];
};

static int memory_open(const struct source_config *cfg, struct run *run, void **state,
		       struct error *err)
{
	struct memory *memory = *state = xcalloc(1, sizeof(*memory));
	struct schema *schema = schema_new("memory", NULL, memory_level_fields, MEMORY_LEVELS);

	for (size_t i = 0; i < ARRAY_SIZE(paging); i++)
		schema_add_field(schema, &(struct field){ .name = paging[i].name });
	*memory = (struct memory){
		.schema = run_add_schema(run, schema),
		.meminfo = proc_file_at("/proc/meminfo", false),
		.vmstat = proc_file_at("/proc/vmstat", true),
		.unit_sizes = { [EVENTS] = 1, [KIB] = 1024, [PAGES] = (uint64_t)getpagesize() },
	};
	return 0;
}

/* False if a line was not found. */
static bool read_paging(struct memory *memory, struct value *readings)
{
	size_t from = 0, end = 0;
	bool complete = true;

	proc_file_read(&memory->vmstat, &memory->text);
	for (size_t i = 0; i < ARRAY_SIZE(paging); i++) {
		uint64_t count;

		readings[i] = value_none(STATE_MISSING);
		if (span_find_number(buffer_span(&memory->text), &from, paging[i].key, &count))
			readings[i] = value_ok(count * memory->unit_sizes[paging[i].unit]);
		else
			complete = false;
		end = MAX(end, from);
	}
	/* The rest of the file would cost as much again. */
	memory->vmstat.limit_bytes = complete ? end + VMSTAT_GROWTH_BYTES : SIZE_MAX;
	return complete;
}

static void memory_sample(void *state, struct sampling *sample)
{
	struct memory *memory = state;
	struct value *values = record_add_values(sample->record, memory->schema, "",
						 sample->now_ns - sample->previous_ns);
	bool reads_part = memory->vmstat.limit_bytes != SIZE_MAX;
	struct value readings[ARRAY_SIZE(paging)];

	proc_file_read(&memory->meminfo, &memory->text);
	meminfo_parse(buffer_span(&memory->text), values);
	buffer_clear(&sample->snapshot->memory);
	meminfo_format_free(values, &sample->snapshot->memory);

	if (!read_paging(memory, readings) && reads_part)
		read_paging(memory, readings);
	for (size_t i = 0; i < ARRAY_SIZE(paging); i++)
		values[MEMORY_LEVELS + i] = value_advance(&memory->previous[i], readings[i]);
}

static void memory_close(void *state)
{
	struct memory *memory = state;

	proc_file_close(&memory->meminfo);
	proc_file_close(&memory->vmstat);
	buffer_free(&memory->text);
	free(memory);
}

const struct source_ops memory_source = {
	.name = "memory",
	.open = memory_open,
	.sample = memory_sample,
	.close = memory_close,
};
