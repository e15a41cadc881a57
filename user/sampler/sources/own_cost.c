/* The source of the sampler's own cost and mishaps. It comes last, as the others add to these. */
#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "sampler/sources/source.h"

enum { CPU_TIME, FORCED_READS, LOST_RECORDS, RECURSION_MISSES, FIELD_TOTAL };

static const struct field fields[FIELD_TOTAL] = {
	[CPU_TIME] = { .name = "cpu_s", .decimals = 9 },
	[FORCED_READS] = { .name = "forced_reads" },
	[LOST_RECORDS] = { .name = "lost_records" },
	[RECURSION_MISSES] = { .name = "recursion_misses" },
};

struct own_cost {
	const struct schema *schema;
	struct value cpu_ns;
};

static int own_cost_open(const struct source_config *cfg, struct run *run, void **state,
			 struct error *err)
{
	struct own_cost *cost = *state = xcalloc(1, sizeof(*cost));

	cost->schema = run_add_schema(run, schema_new("sampler", NULL, fields, FIELD_TOTAL));
	return 0;
}

static void own_cost_sample(void *state, struct sampling *sample)
{
	struct own_cost *cost = state;
	struct value *values = record_add_values(sample->record, cost->schema, "",
						 sample->now_ns - sample->previous_ns);

	values[CPU_TIME] =
		value_advance(&cost->cpu_ns, value_ok(clock_ns(CLOCK_PROCESS_CPUTIME_ID)));
	values[FORCED_READS] = value_ok(sample->forced_reads);
	values[LOST_RECORDS] = value_ok(sample->lost_records);
	values[RECURSION_MISSES] = value_ok(sample->recursion_misses);
}

const struct source_ops own_cost_source = {
	.name = "sampler",
	.open = own_cost_open,
	.sample = own_cost_sample,
	.close = free,
};
