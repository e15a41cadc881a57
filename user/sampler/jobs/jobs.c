#include "sampler/jobs/jobs.h"

#include <stdlib.h>
#include <sys/param.h>

#include "lib/base/alloc.h"
#include "lib/model/job.h"
#include "sampler/jobs/blocks.h"
#include "sampler/jobs/shares.h"

enum { REFUSED_JOBS, UNPLACED_TIME, LIMIT_FIELDS };

static const struct field limit_fields[LIMIT_FIELDS] = {
	[REFUSED_JOBS] = { .name = JOB_LIMIT_REFUSED, .kind = FIELD_PEAK },
	[UNPLACED_TIME] = { .name = JOB_LIMIT_UNPLACED, .decimals = 9 },
};

struct cpu_readings {
	bool is_shown;
	const struct tick_slot *previous, *latest;
};

struct jobs {
	const struct event_set *set;
	struct job_layout layout;
	struct job_event *events;
	struct job_schemas schemas;
	const struct schema *limit_schema;
	struct job_table table;
	struct job *other;
	int cpu_limit;
	struct cpu_readings *readings;
	uint64_t *closed_ns; /* for each CPU */
	size_t *group_rows; /* for each group, how far its block has been gone through */
	struct job **listed; /* those in the record being made */
	bool is_past_limit;
};

struct jobs *jobs_new(const struct source_config *cfg, const struct event_set *set,
		      struct tick *tick, int cpu_limit, struct run *run, struct error *err)
{
	struct jobs *jobs = xcalloc(1, sizeof(*jobs));
	struct job_table *table = &jobs->table;
	struct schema *schema = NULL;

	jobs->set = set;
	jobs->cpu_limit = cpu_limit;
	jobs->events = xcalloc(set->event_count, sizeof(*jobs->events));
	jobs->readings = xcalloc((size_t)cpu_limit, sizeof(*jobs->readings));
	jobs->closed_ns = xcalloc((size_t)cpu_limit, sizeof(*jobs->closed_ns));
	jobs->group_rows = xcalloc(set->group_count, sizeof(*jobs->group_rows));
	jobs->listed = xcalloc(JOBS_MAX + 1, sizeof(struct job *));
	if (job_layout_init(&jobs->layout, cfg->jobs, err) == 0)
		schema = job_schema_new(set, jobs->events, err);
	if (schema)
		table->tracker = tracker_new(
			&(struct tracker_config){ &jobs->layout, jobs->events, set->event_count,
						  cpu_limit, job_table_take_event, table },
			tick, err);
	if (!table->tracker) {
		schema_free(schema);
		jobs_free(jobs);
		return NULL;
	}
	jobs->schemas.job = run_add_schema(run, schema);
	jobs->schemas.cpu = run_add_schema(run, job_cpu_schema_new());
	jobs->limit_schema =
		run_add_schema(run, schema_new(JOB_LIMIT_SCOPE, NULL, limit_fields, LIMIT_FIELDS));
	table->layout = &jobs->layout;
	table->field_count = jobs->schemas.job->field_count;
	jobs->other = job_new(xstrdup(JOB_OTHER), 0, table->field_count);
	job_table_scan(table);
	return jobs;
}

void jobs_free(struct jobs *jobs)
{
	if (!jobs)
		return;
	tracker_free(jobs->table.tracker);
	job_table_free(&jobs->table);
	job_free(jobs->other);
	free(jobs->events);
	free(jobs->readings);
	free(jobs->closed_ns);
	free(jobs->group_rows);
	free(jobs->listed);
	free(jobs);
}

void jobs_check(const struct event_set *set, struct checklist *list)
{
	const struct source_config cfg = { .jobs = "" };
	struct job_layout layout;
	struct jobs *jobs = NULL;
	struct run run = { 0 };
	struct cpuset possible;
	struct tick *tick;
	struct error err;

	if (job_layout_init(&layout, cfg.jobs, &err) < 0)
		return;
	cpuset_read(CPUS_POSSIBLE_PATH, &possible);
	tick = tick_new(cpuset_limit(&possible), set->event_count, 0, &err);
	if (tick)
		jobs = jobs_new(&cfg, set, tick, cpuset_limit(&possible), &run, &err);
	list->add(list, "BPF jobs", "follows context switches and cgroups, as --jobs needs",
		  jobs ? NULL : &err);
	jobs_free(jobs);
	tick_free(tick);
	run_clear(&run);
}

void jobs_announce(struct jobs *jobs)
{
	struct error err;

	if (!jobs || jobs->table.job_count)
		return;
	job_layout_explain_none(&jobs->layout, &err);
	error_print(&err);
}

void jobs_notified(struct jobs *jobs)
{
	if (!jobs || tracker_read_events(jobs->table.tracker))
		return;
	notice("news of cgroups was lost; jobs that have come and gone since count as " JOB_OTHER);
	job_table_scan(&jobs->table);
}

void jobs_stop_cpu(struct jobs *jobs, int cpu)
{
	if (jobs)
		tracker_stop_cpu(jobs->table.tracker, cpu);
}

void jobs_set_readings(struct jobs *jobs, int cpu, bool is_shown, const struct tick_slot *previous,
		       const struct tick_slot *latest)
{
	jobs->readings[cpu] = (struct cpu_readings){ is_shown, previous, latest };
}

/* The node's counts on the next CPU, by a job's fields. That of CPU time has only a state. */
static void find_node_counts(struct jobs *jobs, const struct block *groups, int cpu,
			     struct value *counts)
{
	const struct cpu_readings *readings = &jobs->readings[cpu];
	enum state state = readings->previous && readings->latest ? STATE_OK : STATE_MISSING;

	for (size_t i = 0; i < jobs->set->group_count; i++)
		while (groups[i].rows[jobs->group_rows[i]].cpu < cpu)
			jobs->group_rows[i]++;
	for (size_t i = 0; i < jobs->set->event_count; i++) {
		const struct job_event *event = &jobs->events[i];

		if (!event->field)
			continue;
		counts[event->field] = block_values(
			&groups[event->group], jobs->group_rows[event->group])[event->group_field];
		/* It came back from a pause during the interval. */
		if (counts[event->field].state == STATE_PARTIAL)
			state = state_worse(state, STATE_PARTIAL);
	}
	counts[JOB_FIELD_CPU_TIME] = value_none(state);
}

/* Returns the time for which the kernel had no cell left. */
static uint64_t share_all_cpus(struct jobs *jobs, const struct block *groups)
{
	const struct sharing sharing = { jobs->events, jobs->set->event_count, &jobs->table,
					 jobs->other };
	const struct cell_entry *cells;
	uint64_t unplaced_ns = 0;
	size_t count, next = 0;

	/* With no reading, a CPU is stopped or is not ours, and writes no cell. */
	for (int cpu = 0; cpu < jobs->cpu_limit; cpu++)
		jobs->closed_ns[cpu] = jobs->readings[cpu].latest ?
					       jobs->readings[cpu].latest->time_ns :
					       UINT64_MAX;
	count = tracker_take_cells(jobs->table.tracker, jobs->closed_ns, &cells);
	memset(jobs->group_rows, 0, jobs->set->group_count * sizeof(*jobs->group_rows));
	for (int cpu = 0; cpu < jobs->cpu_limit; cpu++) {
		const struct cpu_readings *readings = &jobs->readings[cpu];
		struct value counts[SCHEMA_FIELDS_MAX];
		struct cpu_interval interval = { cpu,	 readings->previous, readings->latest,
						 counts, &cells[next],	     0 };

		for (; next < count && cells[next].key.cpu == (uint64_t)cpu; next++)
			interval.cell_count++;
		if (!readings->is_shown)
			continue;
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
	for (int cpu = 0; cpu < jobs->cpu_limit; cpu++) {
		const struct cpu_readings *readings = &jobs->readings[cpu];

		if (!readings->previous || !readings->latest)
			continue;
		from_ns += readings->previous->time_ns;
		to_ns += readings->latest->time_ns;
		*earliest_end_ns = MIN(*earliest_end_ns, readings->latest->time_ns);
		counted++;
	}
	if (!counted)
		return (struct job_window){ sample->previous_ns, sample->now_ns, jobs->other };
	return (struct job_window){ (uint64_t)(from_ns / counted), (uint64_t)(to_ns / counted),
				    jobs->other };
}

static void start_interval(const struct jobs *jobs, struct job *job)
{
	block_reset(&job->cpu_times, jobs->schemas.cpu, job->id);
	for (size_t i = 0; i < jobs->table.field_count; i++)
		job->counts[i] = value_none(STATE_ELSEWHERE);
}

static void add_limits(struct jobs *jobs, struct sampling *sample, uint64_t unplaced_ns)
{
	struct value *values = record_add_values(sample->record, jobs->limit_schema, "",
						 sample->now_ns - sample->previous_ns);
	bool is_past_limit = jobs->table.refused_count || unplaced_ns;

	values[REFUSED_JOBS] = value_ok(jobs->table.refused_count);
	values[UNPLACED_TIME] = value_ok(unplaced_ns);
	if (is_past_limit && !jobs->is_past_limit)
		notice(jobs->table.refused_count ?
			       "more than %d jobs in one record; the rest count as " JOB_OTHER :
			       "too many jobs ran on too many CPUs; some of their time counts as " JOB_OTHER,
		       JOBS_MAX);
	if (!is_past_limit && jobs->is_past_limit)
		notice("all jobs are counted again");
	jobs->is_past_limit = is_past_limit;
}

void jobs_sample(struct jobs *jobs, struct sampling *sample)
{
	struct record *rec = sample->record;
	struct job_table *table = &jobs->table;
	uint64_t unplaced_ns, counted_ns;
	struct job_window window = find_window(jobs, sample, &counted_ns);
	size_t listed = 0;

	if (sample->unlogged_ns == sample->previous_ns)
		table->unlogged_count = 0;
	else
		table->unlogged_count += table->dropped_count;
	/* After the readings, so that each cgroup that has a cell is known. */
	jobs_notified(jobs);
	start_interval(jobs, jobs->other);
	for (size_t i = 0; i < table->count; i++)
		if (table->entries[i].job)
			start_interval(jobs, table->entries[i].job);
	unplaced_ns = share_all_cpus(jobs, &rec->blocks[rec->block_count - jobs->set->group_count]);
	for (size_t i = 0; i < table->count; i++) {
		struct job *job = table->entries[i].job;

		if (!job || (job->start_ns > window.to_ns && !job->cpu_times.row_count &&
			     job->end_ns > counted_ns))
			continue;
		if (!table->entries[i].is_gone)
			job_usage_read(&job->usage, job->directory, job->cgroup_id, &table->text);
		jobs->listed[listed++] = job;
	}
	jobs->listed[listed++] = jobs->other;
	job_blocks_add(&jobs->schemas, &window, jobs->listed, listed, rec);
	add_limits(jobs, sample, unplaced_ns);
	job_table_drop_ended(table, counted_ns);
	memset(jobs->readings, 0, (size_t)jobs->cpu_limit * sizeof(*jobs->readings));
}
