/* A job that has several cgroups at once, as with several slurmd on a host. */
#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/model/job.h"
#include "sampler/sources/jobs/blocks.h"
#include "sampler/sources/jobs/fields.h"
#include "unit.h"

struct rig {
	struct schema *job_schema, *cpu_schema;
	struct job jobs[3];
	struct job_account *accounts[3];
	struct record record;
};

static struct job_account *add_cgroup(struct rig *rig, size_t i, const char *id, const char *cpus,
				      uint64_t memory_bytes, uint64_t peak_bytes)
{
	struct job_account *account = rig->accounts[i] =
		xcalloc(1, sizeof(*account) + rig->job_schema->field_count * sizeof(struct value));

	rig->jobs[i] = (struct job){ .id = id, .attempt = 1, .start_ns = i, .end_ns = UINT64_MAX };
	account->job = &rig->jobs[i];
	job_usage_init(&account->usage);
	cpuset_parse(span_of(cpus), &account->usage.cpus);
	account->usage.memory_bytes = value_ok(memory_bytes);
	account->usage.peak_bytes = value_ok(peak_bytes);
	return account;
}

static void expect(const struct rig *rig, const char *field, uint64_t count, enum state state)
{
	struct value value =
		rig->record.blocks[0].values[schema_find_field(rig->job_schema, field)];

	assert_int_equal(value.count, count);
	assert_int_equal(value.state, state);
}

static void its_levels_and_limits_are_sums(void **state)
{
	const struct task_states task_states = { 0 };
	struct job_window window = { .to_ns = 10, .task_states = &task_states };
	struct rig rig = { .cpu_schema = job_cpu_schema_new() };
	struct job_account *first, *second;
	struct error err;

	rig.job_schema = job_schema_new(&(struct event_set){ 0 }, NULL, &err);
	first = add_cgroup(&rig, 0, "7", "0-3", 300, 450);
	second = add_cgroup(&rig, 1, "7", "3-5", 200, 250);
	window.other = add_cgroup(&rig, 2, JOB_OTHER, "", 0, 0);
	first->usage.limit_bytes = second->usage.limit_bytes = value_ok(1000);
	first->usage.quota_millicpus = value_ok(500);
	job_blocks_add(&(struct job_schemas){ rig.job_schema, rig.cpu_schema }, &window,
		       rig.accounts, ARRAY_SIZE(rig.accounts), &rig.record);
	expect(&rig, JOB_MEMORY, 500, STATE_OK);
	expect(&rig, JOB_MEMORY_PEAK, 500, STATE_PARTIAL);
	expect(&rig, JOB_MEMORY_LIMIT, 2000, STATE_OK);
	expect(&rig, JOB_CPUS, 6, STATE_OK);
	expect(&rig, JOB_CPU_QUOTA, 0, STATE_MISSING);

	for (size_t i = 0; i < ARRAY_SIZE(rig.accounts); i++)
		free(rig.accounts[i]);
	record_free(&rig.record);
	schema_free(rig.job_schema);
	schema_free(rig.cpu_schema);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(its_levels_and_limits_are_sums) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
