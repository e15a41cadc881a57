/*
 * The source of counts for each job. It shares out the readings of the source of counters; where
 * that is off, it runs the CPUs' ticks itself, with no events.
 */
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/model/job.h"
#include "sampler/sources/counters/cpus.h"
#include "sampler/sources/jobs/blocks.h"
#include "sampler/sources/jobs/shares.h"

#define ABILITY "BPF jobs"

enum { REFUSED_JOBS, UNPLACED_TIME, LIMIT_FIELDS };

static const struct field limit_fields[LIMIT_FIELDS] = {
	[REFUSED_JOBS] = { .name = JOB_LIMIT_REFUSED, .kind = FIELD_PEAK },
	[UNPLACED_TIME] = { .name = JOB_LIMIT_UNPLACED, .decimals = 9 },
};

struct jobs {
	struct counted_cpus *cpus; /* those of the source of counters, or `own_cpus` */
	struct counted_cpus own_cpus;
	struct event_set no_events;
	const struct event_set *set;
	struct job_table *table;
	struct tracker tracker;
	struct task_watch *tasks; /* NULL if that failed; the jobs' other rows do without it */
	struct error tasks_error;
	struct job_event *events;
	struct job_schemas schemas;
	const struct schema *limit_schema;
	struct job rest; /* all that is no job */
	struct job_account *other;
	int cpu_limit;
	uint64_t *closed_ns; /* for each CPU */
	struct job_account **listed; /* those in the record being made */
	struct buffer text;
	bool is_past_limit;
};

static void account_free(void *data)
{
	struct job_account *account = data;

	if (!account)
		return;
	block_free(&account->cpu_times);
	free(account->cpu_waits_ns);
	free(account);
}

static struct job_account *account_of(const struct jobs *jobs, struct job *job)
{
	struct job_account *account = job->data;

	if (account)
		return account;
	account = job->data = xcalloc(1, sizeof(*account) + jobs->schemas.job->field_count *
								    sizeof(struct value));
	job->free_data = account_free;
	account->job = job;
	account->cpu_waits_ns = xcalloc((size_t)jobs->cpu_limit, sizeof(uint64_t));
	account->owner = account->logged_read_bytes = account->logged_write_bytes =
		account->logged_throttled_us = value_none(STATE_MISSING);
	job_usage_init(&account->usage);
	return account;
}

static bool read_usage(struct jobs *jobs, struct job_account *account)
{
	return job_usage_read(&account->usage, jobs->table, account->job, &jobs->text);
}

static void take_event(void *context, struct job *job, const struct cgroup_event *event)
{
	struct jobs *jobs = context;
	struct job_account *account;

	if (event->kind == JOB_TASK_MOVED) {
		tracker_follow_moved_tasks(&jobs->tracker);
		return;
	}
	account = account_of(jobs, job);
	if (event->kind == JOB_MADE) {
		if (account->logged_read_bytes.state != STATE_OK)
			account->logged_read_bytes = account->logged_write_bytes = value_ok(0);
		if (account->logged_throttled_us.state != STATE_OK)
			account->logged_throttled_us = value_ok(0);
	} else if (event->kind != JOB_REMOVED) {
		account->has_final_usage = read_usage(jobs, account) && event->kind == JOB_EMPTIED;
	} else if (event->peak_pages) {
		account->usage.peak_bytes = value_ok(event->peak_pages * (uint64_t)getpagesize());
	}
}

static void take_task_change(void *context, const struct task_change *change)
{
	struct jobs *jobs = context;
	struct job_account *account = change->job ? account_of(jobs, change->job) : jobs->other;

	task_usage_add(&account->tasks, &change->usage);
	if (change->task->cpu < (uint32_t)jobs->cpu_limit)
		account->cpu_waits_ns[change->task->cpu] += change->usage.counts[COUNT_WAIT_NS];
	if (change->affinity_words && account->has_old_affinity) {
		account->allowed_cpus = (struct cpuset){ 0 };
		account->has_old_affinity = false;
	}
	for (size_t i = 0; i < change->affinity_words; i++)
		account->allowed_cpus.words[i] |= change->affinity[i];
}

static void forget_task_usage(const struct jobs *jobs, struct job_account *account)
{
	account->tasks = (struct task_usage){ 0 };
	account->has_old_affinity = true;
	memset(account->cpu_waits_ns, 0, (size_t)jobs->cpu_limit * sizeof(uint64_t));
}

static const struct task_states *read_tasks(struct jobs *jobs, uint64_t now_ns)
{
	static const struct task_states none = { { [0 ... TASK_COUNTS - 1] = STATE_MISSING },
						 STATE_MISSING };

	if (!jobs->tasks)
		return &none;
	task_watch_set_io_wait_state(jobs->tasks, tracker_has_timed_all_waits(&jobs->tracker) ?
							  STATE_OK :
							  STATE_PARTIAL);
	return task_watch_read(jobs->tasks, now_ns);
}

static bool drives_cpus(const struct jobs *jobs)
{
	return jobs->cpus == &jobs->own_cpus;
}

static int find_cpus(struct jobs *jobs, const struct source_config *cfg, struct error *err)
{
	jobs->cpus = cfg->shared->cpus ?: &jobs->own_cpus;
	if (drives_cpus(jobs) && (cpus_init(jobs->cpus, cfg, &jobs->no_events, err) < 0 ||
				  cpus_start(jobs->cpus, err) < 0))
		return -1;
	jobs->set = jobs->cpus->events;
	jobs->cpu_limit = cpuset_limit(&jobs->cpus->possible);
	return 0;
}

static int jobs_open(const struct source_config *cfg, struct run *run, void **state,
		     struct error *err)
{
	struct jobs *jobs = *state = xcalloc(1, sizeof(*jobs));
	struct schema *schema;

	jobs->table = source_job_table(cfg, err);
	if (!jobs->table || find_cpus(jobs, cfg, err) < 0)
		return -1;
	jobs->events = xcalloc(jobs->set->event_count, sizeof(*jobs->events));
	jobs->closed_ns = xcalloc((size_t)jobs->cpu_limit, sizeof(*jobs->closed_ns));
	jobs->listed = xcalloc(JOBS_MAX + 1, sizeof(struct job_account *));
	schema = job_schema_new(jobs->set, jobs->events, err);
	if (!schema)
		return -1;
	if (cfg->command)
		run_add_fact(run, JOB_KIND_FACT, JOB_KIND_COMMAND);
	jobs->schemas.job = run_add_schema(run, schema);
	jobs->schemas.cpu = run_add_schema(run, job_cpu_schema_new());
	jobs->limit_schema =
		run_add_schema(run, schema_new(JOB_LIMIT_SCOPE, NULL, limit_fields, LIMIT_FIELDS));
	jobs->tasks = source_task_watch(cfg, true, &jobs->tasks_error);
	jobs->tracker = (struct tracker){ jobs->table, jobs->events, jobs->set->event_count,
					  jobs->cpu_limit, .tasks = jobs->tasks };
	if (tracker_start(&jobs->tracker, jobs->cpus->tick, err) < 0)
		return -1;
	jobs->rest = (struct job){ .id = JOB_OTHER, .end_ns = UINT64_MAX };
	jobs->other = account_of(jobs, &jobs->rest);
	jobs->table->listen = take_event;
	jobs->table->listener = jobs;
	if (jobs->tasks)
		task_watch_listen(jobs->tasks, run, take_task_change, jobs);
	return 0;
}

static void jobs_close(void *state)
{
	struct jobs *jobs = state;

	tracker_stop(&jobs->tracker);
	if (drives_cpus(jobs))
		cpus_free(jobs->cpus);
	account_free(jobs->other);
	free(jobs->events);
	free(jobs->closed_ns);
	free(jobs->listed);
	buffer_free(&jobs->text);
	free(jobs);
}

static void jobs_check(void *state, struct checklist *list)
{
	const struct jobs *jobs = state;
	struct error err = jobs->tasks_error;

	list->add(list, ABILITY, "follows context switches and cgroups, as --jobs needs", NULL);
	list->add(list, "jobs' threads",
		  "their waits for a CPU and for I/O are timed, and their I/O is counted",
		  jobs->tasks && task_watch_is_whole(jobs->tasks, &err) ? NULL : &err);
	list->add(list, "controllers",
		  "jobs can have CPU sets, throttled time, memory and disk I/O",
		  job_usage_has_controllers(&jobs->table->layout, &err) ? NULL : &err);
}

static void jobs_announce(void *state)
{
	const struct jobs *jobs = state;
	struct error err = jobs->tasks_error;

	if (!jobs->tasks || !task_watch_is_whole(jobs->tasks, &err)) {
		error_prefix(&err, "jobs will lack some rows");
		error_print(&err);
	}
	if (jobs->table->job_count)
		return;
	job_layout_explain_none(&jobs->table->layout, &err);
	error_print(&err);
}

static void jobs_set_phase(void *state, uint64_t boundary_ns)
{
	struct jobs *jobs = state;

	if (drives_cpus(jobs))
		cpus_set_phase(jobs->cpus, boundary_ns);
}

static struct phase jobs_phase(void *state)
{
	return ((struct jobs *)state)->cpus->phase;
}

/* The node's counts on one CPU, by a job's fields. That of CPU time has only a state. */
static void find_node_counts(const struct jobs *jobs, const struct block *groups,
			     const struct counted_cpu *cpu, struct value *counts)
{
	enum state state = has_both_readings(cpu) ? STATE_OK : STATE_MISSING;

	for (size_t i = 0; i < jobs->set->event_count; i++) {
		const struct job_event *event = &jobs->events[i];
		const struct block *group = &groups[event->group];

		if (!event->field)
			continue;
		counts[event->field] =
			block_values(group, block_find_row(group, cpu->number))[event->group_field];
		/* It came back from a pause during the interval. */
		if (counts[event->field].state == STATE_PARTIAL)
			state = state_worse(state, STATE_PARTIAL);
	}
	counts[JOB_FIELD_CPU_TIME] = value_none(state);
}

/* Returns the time for which the kernel had no accumulator left. */
static uint64_t share_all_cpus(struct jobs *jobs, const struct block *groups)
{
	const struct sharing sharing = { jobs->events, jobs->set->event_count,
					 job_early_fields(jobs->schemas.job), jobs->table,
					 jobs->other };
	const struct accumulator_entry *next = jobs->tracker.entries, *end;
	uint64_t unplaced_ns = 0;

	/* With no reading, a CPU is stopped or is not ours, and writes no accumulator. */
	for (int cpu = 0; cpu < jobs->cpu_limit; cpu++)
		jobs->closed_ns[cpu] = UINT64_MAX;
	for_each_cpu (cpu, jobs->cpus)
		if (cpu->shown && cpu->has_latest)
			jobs->closed_ns[cpu->number] = cpu->latest->time_ns;
	end = next + tracker_take_accumulators(&jobs->tracker, jobs->closed_ns);
	for_each_cpu (cpu, jobs->cpus) {
		struct value counts[SCHEMA_FIELDS_MAX];
		struct cpu_interval interval = { cpu, counts, next, 0 };

		/* One that is read only for its socket's events has no rows. */
		if (!cpu->shown || cpu->shared_only)
			continue;
		for (; next < end && next->key.cpu <= (uint64_t)cpu->number; next++)
			if (next->key.cpu == (uint64_t)cpu->number && !interval.accumulator_count++)
				interval.accumulators = next;
		find_node_counts(jobs, groups, cpu, counts);
		unplaced_ns += share_out(&sharing, &interval);
	}
	return unplaced_ns;
}

/* The mean of the CPUs' readings; `earliest_end_ns` is the first of the closing ones. */
static struct job_window find_window(const struct jobs *jobs, const struct sampling *sample,
				     uint64_t *earliest_end_ns)
{
	unsigned __int128 from_ns = 0, to_ns = 0;
	size_t counted = 0;

	*earliest_end_ns = sample->now_ns;
	for_each_cpu (cpu, jobs->cpus) {
		if (!has_both_readings(cpu))
			continue;
		from_ns += cpu->previous->time_ns;
		to_ns += cpu->latest->time_ns;
		*earliest_end_ns = MIN(*earliest_end_ns, cpu->latest->time_ns);
		counted++;
	}
	if (!counted)
		return (struct job_window){ sample->previous_ns, sample->now_ns,
					    .other = jobs->other };
	return (struct job_window){ (uint64_t)(from_ns / counted), (uint64_t)(to_ns / counted),
				    .other = jobs->other };
}

static void start_interval(const struct jobs *jobs, struct job_account *account)
{
	block_reset(&account->cpu_times, jobs->schemas.cpu, account->job->id);
	for (size_t i = 0; i < jobs->schemas.job->field_count; i++)
		account->counts[i] = value_none(STATE_ELSEWHERE);
}

static void add_limits(struct jobs *jobs, struct sampling *sample, uint64_t unplaced_ns)
{
	struct value *values = record_add_values(sample->record, jobs->limit_schema, "",
						 sample->now_ns - sample->previous_ns);
	bool is_past_limit = jobs->table->refused_count || unplaced_ns;

	values[REFUSED_JOBS] = value_ok(jobs->table->refused_count);
	values[UNPLACED_TIME] = value_ok(unplaced_ns);
	if (is_past_limit && !jobs->is_past_limit)
		notice(jobs->table->refused_count ?
			       "more than %d jobs in one record; the rest count as " JOB_OTHER :
			       "too many jobs ran on too many CPUs; some of their time counts as " JOB_OTHER,
		       JOBS_MAX);
	if (!is_past_limit && jobs->is_past_limit)
		notice("all jobs are counted again");
	jobs->is_past_limit = is_past_limit;
}

static void jobs_sample(void *state, struct sampling *sample)
{
	struct jobs *jobs = state;
	struct record *rec = sample->record;
	struct job_table *table = jobs->table;
	struct job_window window;
	uint64_t unplaced_ns;
	size_t listed = 0;

	if (drives_cpus(jobs))
		cpus_read(jobs->cpus, sample);
	window = find_window(jobs, sample, &table->counted_ns);
	/* After the readings, so that each job that has an accumulator is known. */
	job_table_update(table);
	window.task_states = read_tasks(jobs, sample->now_ns);
	start_interval(jobs, jobs->other);
	for (size_t i = 0; i < table->cgroups.count; i++) {
		struct job *job = table->cgroups.entries[i]->item;

		if (job->id)
			start_interval(jobs, account_of(jobs, job));
	}
	/* The groups' blocks are the record's last, as this source follows that of counters. */
	unplaced_ns = share_all_cpus(
		jobs, rec->blocks ? &rec->blocks[rec->block_count - jobs->set->group_count] : NULL);
	for (size_t i = 0; i < table->cgroups.count; i++) {
		const struct job *job = table->cgroups.entries[i]->item;
		struct job_account *account = job->data;

		if (!job->id)
			continue;
		if (job->start_ns > window.to_ns && !account->cpu_times.row_count &&
		    job->end_ns > table->counted_ns) {
			/* Its counts go into the next record, which has its own levels. */
			account->tasks.threads = account->tasks.blocked_threads = 0;
			account->tasks.resident_bytes = account->tasks.swapped_bytes = 0;
			continue;
		}
		if (!job_has_ended(job))
			read_usage(jobs, account);
		jobs->listed[listed++] = account;
	}
	jobs->listed[listed++] = jobs->other;
	job_blocks_add(&jobs->schemas, &window, jobs->listed, listed, rec);
	for (size_t i = 0; i < listed; i++)
		forget_task_usage(jobs, jobs->listed[i]);
	add_limits(jobs, sample, unplaced_ns);
	if (drives_cpus(jobs))
		cpus_advance(jobs->cpus);
}

const struct source_ops jobs_source = {
	.name = "jobs",
	.ability = ABILITY,
	.open = jobs_open,
	.announce = jobs_announce,
	.sample = jobs_sample,
	.set_phase = jobs_set_phase,
	.phase = jobs_phase,
	.check = jobs_check,
	.close = jobs_close,
};
