#include "sampler/tasks/task_usage.h"

#include "lib/base/alloc.h"
#include "lib/model/job.h"

enum {
	USER_TIME,
	SYSTEM_TIME,
	WAIT,
	IO_WAIT,
	READ,
	WRITTEN,
	READS,
	WRITES,
	STORAGE_READ,
	STORAGE_WRITTEN,
	MAJOR_FAULTS,
	OOM_KILLS,
	THREADS,
	BLOCKED_THREADS,
	RESIDENT,
	SWAPPED,
	ALLOWED_CPUS,
	NUMBER,
};

_Static_assert(NUMBER + 1 == TASK_USAGE_FIELDS, "the header counts the fields");

const struct field job_number_field = { JOB_NUMBER, "id", FIELD_LAST, .across = ACROSS_NONE };

/* `count` matters for the fields from WAIT to OOM_KILLS. */
static const struct {
	struct field field;
	enum task_count count;
} fields[NUMBER] = {
	[USER_TIME] = { .field = { TASK_USER_TIME, .decimals = 9 } },
	[SYSTEM_TIME] = { .field = { TASK_SYSTEM_TIME, .decimals = 9 } },
	[WAIT] = { { TASK_WAIT, .decimals = 9 }, COUNT_WAIT_NS },
	[IO_WAIT] = { { TASK_IO_WAIT, .decimals = 9 }, COUNT_IO_WAIT_NS },
	[READ] = { .count = COUNT_READ_BYTES },
	[WRITTEN] = { .count = COUNT_WRITE_BYTES },
	[READS] = { { .name = TASK_READS }, COUNT_READS },
	[WRITES] = { { .name = TASK_WRITES }, COUNT_WRITES },
	[STORAGE_READ] = { { .name = TASK_STORAGE_READ }, COUNT_STORAGE_READ_BYTES },
	[STORAGE_WRITTEN] = { { .name = TASK_STORAGE_WRITTEN }, COUNT_STORAGE_WRITE_BYTES },
	[MAJOR_FAULTS] = { { .name = TASK_MAJOR_FAULTS }, COUNT_MAJOR_FAULTS },
	[OOM_KILLS] = { { .name = TASK_OOM_KILLS }, COUNT_OOM_KILLS },
	[THREADS] = { .field = { TASK_THREADS, .kind = FIELD_LEVEL } },
	[BLOCKED_THREADS] = { .field = { TASK_BLOCKED_THREADS, .kind = FIELD_LEVEL } },
	[RESIDENT] = { .field = { TASK_RSS, .kind = FIELD_LEVEL } },
	[SWAPPED] = { .field = { TASK_SWAP, .kind = FIELD_LEVEL } },
	[ALLOWED_CPUS] = { .field = { TASK_ALLOWED_CPUS, .kind = FIELD_LAST } },
};

void task_usage_add_fields(struct schema *schema, const char *read_name, const char *write_name)
{
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		struct field field = fields[i].field;

		if (!field.name)
			field.name = i == READ ? read_name : write_name;
		schema_add_field(schema, &field);
	}
	schema_add_field(schema, &job_number_field);
}

struct value job_number_value(const char *id)
{
	return id ? value_ok(job_number_of(span_of(id))) : value_none(STATE_UNDEFINED);
}

/* As the kernel does it: by the ticks that hit either mode, and with no tick it is user time. */
static void split_cpu_time(const uint64_t *counts, struct value cpu_ns, struct value *values)
{
	uint64_t ticks_ns = counts[COUNT_USER_NS] + counts[COUNT_SYSTEM_NS];
	uint64_t system_ns =
		ticks_ns ? count_share(cpu_ns.count, counts[COUNT_SYSTEM_NS], ticks_ns) : 0;

	values[USER_TIME] = (struct value){ cpu_ns.count - system_ns, cpu_ns.state };
	values[SYSTEM_TIME] = (struct value){ system_ns, cpu_ns.state };
}

void task_usage_fill(const struct task_usage *usage, const struct task_states *states,
		     const struct task_row *row, struct value *values)
{
	struct value cpu_ns = row->cpu_ns;

	cpu_ns.state = state_worse(cpu_ns.state, states->counts[COUNT_USER_NS]);
	split_cpu_time(usage->counts, cpu_ns, values);
	for (size_t i = WAIT; i <= OOM_KILLS; i++)
		values[i] = (struct value){ usage->counts[fields[i].count],
					    states->counts[fields[i].count] };
	values[THREADS] = (struct value){ usage->threads, states->levels };
	values[BLOCKED_THREADS] = (struct value){ usage->blocked_threads, states->levels };
	values[RESIDENT] = (struct value){ usage->resident_bytes, states->levels };
	values[SWAPPED] = (struct value){ usage->swapped_bytes, states->levels };
	values[ALLOWED_CPUS] = row->allowed_cpus ? value_ok(row->allowed_cpus) :
						   value_none(STATE_MISSING);
	values[NUMBER] = job_number_value(row->job_id);
}
