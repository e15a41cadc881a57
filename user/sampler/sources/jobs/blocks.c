#include "sampler/sources/jobs/blocks.h"

#include <stdlib.h>
#include <sys/param.h>

#include "lib/base/alloc.h"
#include "lib/model/job.h"
#include "sampler/sources/jobs/fields.h"

enum { CPU_TIME, CPU_ALLOCATED, CPU_ALLOWED, CPU_WAIT, CPU_FIELDS };

struct schema *job_cpu_schema_new(void)
{
	static const struct field fields[CPU_FIELDS] = {
		[CPU_TIME] = { .name = JOB_CPU_TIME, .decimals = 9 },
		[CPU_ALLOCATED] = { .name = JOB_CPU_ALLOCATED, .kind = FIELD_PEAK },
		[CPU_ALLOWED] = { .name = JOB_CPU_ALLOWED, .kind = FIELD_PEAK },
		[CPU_WAIT] = { .name = TASK_WAIT, .decimals = 9 },
	};

	return schema_new(JOB_CPU_SCOPE, NULL, fields, CPU_FIELDS);
}

static struct value known_unless_zero(uint64_t number)
{
	return number ? value_ok(number) : value_none(STATE_MISSING);
}

static struct value rise_since_logged(const struct job_account *account, struct value *logged,
				      struct value total)
{
	struct value rise;

	/* A new cgroup's controller may be turned on a moment later. */
	if (total.state != STATE_OK)
		return total;
	rise = value_advance(logged, total);
	if (job_has_ended(account->job) && !account->has_final_usage)
		rise.state = state_worse(rise.state, STATE_PARTIAL);
	return rise;
}

/* A job that has run nowhere has done nothing, as far as the CPUs were counted. */
static struct value count_of(const struct job_account *account, const struct job_account *other,
			     size_t field)
{
	enum state state = other->counts[field].state;

	if (account->counts[field].state != STATE_ELSEWHERE)
		return account->counts[field];
	if (state == STATE_ELSEWHERE)
		return value_none(STATE_MISSING);
	return (struct value){ 0, state == STATE_SCALED ? STATE_OK : state };
}

static void fill_values(struct job_account *account, const struct job_window *window,
			size_t field_count, struct value *values)
{
	const struct job_usage *usage = &account->usage;

	values[JOB_FIELD_CPU_TIME] = count_of(account, window->other, JOB_FIELD_CPU_TIME);
	values[JOB_FIELD_START] = known_unless_zero(account->job->start_ms);
	values[JOB_FIELD_END] = known_unless_zero(account->job->end_ms);
	values[JOB_FIELD_OWNER] = account->owner;
	values[JOB_FIELD_MEMORY] = job_has_ended(account->job) ? value_none(STATE_MISSING) :
								 usage->memory_bytes;
	values[JOB_FIELD_MEMORY_PEAK] = usage->peak_bytes;
	values[JOB_FIELD_MEMORY_LIMIT] = usage->limit_bytes;
	values[JOB_FIELD_READ] =
		rise_since_logged(account, &account->logged_read_bytes, usage->read_bytes);
	values[JOB_FIELD_WRITTEN] =
		rise_since_logged(account, &account->logged_write_bytes, usage->write_bytes);
	for (size_t field = JOB_FIELD_FIRST_EVENT; field < field_count; field++)
		values[field] = count_of(account, window->other, field);
}

/* If one of a job's cgroups has no limit, the job has none. */
static struct value sum_of_limits(struct value a, struct value b)
{
	return a.state == STATE_OK && b.state == STATE_OK ? value_sum(a, b) :
							    value_none(STATE_MISSING);
}

/* Adds another cgroup that had the job's id at the same time, and was made later. */
static void merge_values(struct value *values, const struct value *later, size_t field_count)
{
	struct value *memory = &values[JOB_FIELD_MEMORY], *peak = &values[JOB_FIELD_MEMORY_PEAK];
	struct value *end = &values[JOB_FIELD_END];

	for (size_t field = 0; field < field_count; field++)
		if (field == JOB_FIELD_CPU_TIME || field >= JOB_FIELD_READ)
			values[field] = value_sum(values[field], later[field]);
	if (end->state == STATE_OK &&
	    (later[JOB_FIELD_END].state != STATE_OK || later[JOB_FIELD_END].count > end->count))
		*end = later[JOB_FIELD_END];
	values[JOB_FIELD_OWNER] =
		combine_over_time(FIELD_PEAK, values[JOB_FIELD_OWNER], later[JOB_FIELD_OWNER]);
	values[JOB_FIELD_MEMORY_LIMIT] =
		sum_of_limits(values[JOB_FIELD_MEMORY_LIMIT], later[JOB_FIELD_MEMORY_LIMIT]);
	/* One that has ended has no memory left. */
	memory->count += later[JOB_FIELD_MEMORY].count;
	memory->state = MIN(memory->state, later[JOB_FIELD_MEMORY].state);
	/* Their peaks may be of different times, so only a lower bound is known. */
	*peak = combine_over_time(FIELD_PEAK, *peak, later[JOB_FIELD_MEMORY_PEAK]);
	*peak = (struct value){ MAX(peak->count, memory->count),
				state_worse(peak->state, STATE_PARTIAL) };
}

static void fill_late_values(const struct job_window *window, struct job_account *const *same,
			     size_t count, const struct cpuset *allowed, const struct value *early,
			     struct value *late)
{
	struct task_usage tasks = { 0 };

	late[JOB_LATE_THROTTLED] = value_none(STATE_ELSEWHERE);
	late[JOB_LATE_QUOTA] = value_ok(0);
	for (size_t i = 0; i < count; i++) {
		const struct job_usage *usage = &same[i]->usage;

		late[JOB_LATE_THROTTLED] =
			value_sum(late[JOB_LATE_THROTTLED],
				  rise_since_logged(same[i], &same[i]->logged_throttled_us,
						    usage->throttled_us));
		late[JOB_LATE_QUOTA] = sum_of_limits(late[JOB_LATE_QUOTA], usage->quota_millicpus);
		task_usage_add(&tasks, &same[i]->tasks);
	}
	task_usage_fill(&tasks, window->task_states,
			&(struct task_row){ early[JOB_FIELD_CPU_TIME],
					    same[0] == window->other ? NULL : same[0]->job->id,
					    cpuset_count(allowed) },
			late + JOB_LATE_FIRST_USAGE);
}

static bool has_all_cpus(const struct cpuset *cpus, const struct block *all)
{
	for (size_t row = 0; row < all->row_count; row++)
		if (!cpuset_has(cpus, all->rows[row].cpu))
			return false;
	return true;
}

/* A row for each CPU that one of the cgroups ran on, waited for, was given or is bound to. */
static void add_cpu_block(const struct job_schemas *schemas, const struct job_window *window,
			  const char *name, struct job_account *const *same, size_t count,
			  const struct cpuset *allowed, uint64_t elapsed_ns, struct record *rec)
{
	const struct block *all = &window->other->cpu_times;
	const struct task_states *states = window->task_states;
	struct block *block = record_add_block(rec, schemas->cpu, name);
	bool is_bound = !has_all_cpus(allowed, all);

	for (size_t row = 0; row < all->row_count; row++) {
		int cpu = all->rows[row].cpu;
		struct value time = value_none(STATE_ELSEWHERE), *values;
		bool is_allocated = false, is_allowed = cpuset_has(allowed, cpu);
		uint64_t wait_ns = 0;

		for (size_t i = 0; i < count; i++) {
			const struct block *times = &same[i]->cpu_times;
			size_t own = block_find_row(times, cpu);

			if (own < times->row_count)
				time = value_sum(time, block_values(times, own)[CPU_TIME]);
			is_allocated |= cpuset_has(&same[i]->usage.cpus, cpu);
			wait_ns += same[i]->cpu_waits_ns[cpu];
		}
		if (time.state == STATE_ELSEWHERE) {
			if (!is_allocated && !wait_ns && !(is_bound && is_allowed))
				continue;
			time = value_none(block_values(all, row)[CPU_TIME].state);
		}
		values = block_add_row(block, cpu, elapsed_ns);
		values[CPU_TIME] = time;
		values[CPU_ALLOCATED] = value_ok(is_allocated);
		values[CPU_ALLOWED] = (struct value){ is_allowed, states->levels };
		values[CPU_WAIT] = (struct value){ wait_ns, states->counts[COUNT_WAIT_NS] };
	}
	if (!block->row_count)
		rec->block_count--;
}

static void add_job(const struct job_schemas *schemas, const struct job_window *window,
		    struct job_account *const *same, size_t count, struct record *rec)
{
	size_t field_count = job_early_fields(schemas->job);
	uint64_t from_ns = MAX(window->from_ns, same[0]->job->start_ns), to_ns = 0, elapsed_ns;
	struct value later[SCHEMA_FIELDS_MAX], *values;
	char name[NAME_MAX_BYTES + 1];
	struct cpuset allowed = { 0 }, allocated = { 0 };

	job_name_attempt(name, span_of(same[0]->job->id), same[0]->job->attempt);
	for (size_t i = 0; i < count; i++)
		to_ns = MAX(to_ns, MIN(window->to_ns, same[i]->job->end_ns));
	elapsed_ns = to_ns > from_ns ? to_ns - from_ns : 0;
	values = record_add_values(rec, schemas->job, name, elapsed_ns);
	fill_values(same[0], window, field_count, values);
	for (size_t i = 1; i < count; i++) {
		fill_values(same[i], window, field_count, later);
		merge_values(values, later, field_count);
	}
	for (size_t i = 0; i < count; i++) {
		for (size_t word = 0; word < ARRAY_SIZE(allowed.words); word++) {
			allowed.words[word] |= same[i]->allowed_cpus.words[word];
			allocated.words[word] |= same[i]->usage.cpus.words[word];
		}
	}
	values[JOB_FIELD_CPUS] = known_unless_zero(cpuset_count(&allocated));
	fill_late_values(window, same, count, &allowed, values, values + field_count);
	/* The node's own rows tell about the CPUs of the rest. */
	if (same[0] != window->other)
		add_cpu_block(schemas, window, name, same, count, &allowed, elapsed_ns, rec);
}

static int compare_attempts(const struct job *a, const struct job *b)
{
	return strcmp(a->id, b->id) ?: (a->attempt > b->attempt) - (a->attempt < b->attempt);
}

static int compare_jobs(const void *left, const void *right)
{
	const struct job_account *a = *(struct job_account *const *)left,
				 *b = *(struct job_account *const *)right;

	return compare_attempts(a->job, b->job) ?:
						  (a->job->start_ns > b->job->start_ns) -
			       (a->job->start_ns < b->job->start_ns);
}

void job_blocks_add(const struct job_schemas *schemas, const struct job_window *window,
		    struct job_account **jobs, size_t count, struct record *rec)
{
	qsort(jobs, count, sizeof(struct job_account *), compare_jobs);
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && compare_attempts(jobs[end]->job, jobs[first]->job) == 0)
			end++;
		add_job(schemas, window, jobs + first, end - first, rec);
	}
}
