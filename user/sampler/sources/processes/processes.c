/* The source of processes: a row for each job's busiest, and one for the job's rest. */
#include <stdlib.h>
#include <sys/param.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/model/job.h"
#include "sampler/sources/processes/process_table.h"
#include "sampler/sources/source.h"

#define ABILITY "BPF processes"
#define ROWS_MAX 2048
/* One that runs for this part of the time has a row, as each rank of a job should. */
#define BUSY_PART 10
/* So has one that would, if it had a CPU, and does get this part. */
#define STARVED_PART 32
#define BUSY_MIN_NS NS_PER_MS

enum { CPU_TIME, OWNER, LAST_CPU, AGE, FIRST_USAGE };

static const struct field own_fields[FIRST_USAGE] = {
	[CPU_TIME] = { JOB_CPU_TIME, .decimals = 9 },
	[OWNER] = { JOB_OWNER, "id", FIELD_LAST, .across = ACROSS_NONE },
	[LAST_CPU] = { PROCESS_LAST_CPU, "id", FIELD_LAST, .across = ACROSS_NONE },
	[AGE] = { PROCESS_AGE, .kind = FIELD_LAST, .across = ACROSS_MAX, .decimals = 9 },
};

/* How many of a job have a row for their CPU time, memory, I/O and time blocked. */
static const size_t ranked_counts[RANKINGS] = { RANKED_MAX, 2, 2, 2 };

struct processes {
	struct task_watch *watch;
	const struct schema *schema;
	struct process_table table;
	/* Of the record being made. */
	const struct task_states *states;
	uint64_t now_ns, elapsed_ns;
	struct process **listed;
	size_t listed_count, listed_capacity;
};

static int processes_open(const struct source_config *cfg, struct run *run, void **state,
			  struct error *err)
{
	struct task_watch *watch = source_task_watch(cfg, false, err);
	struct processes *processes;
	struct schema *schema;

	if (!watch)
		return -1;
	processes = *state = xcalloc(1, sizeof(*processes));
	processes->watch = watch;
	processes->table.interval_ns = cfg->interval_ns;
	schema = schema_new(PROCESS_SCOPE, NULL, own_fields, FIRST_USAGE);
	task_usage_add_fields(schema, JOB_READ, JOB_WRITTEN);
	processes->schema = run_add_schema(run, schema);
	task_watch_listen(watch, run, process_table_take, &processes->table);
	return 0;
}

static void processes_close(void *state)
{
	struct processes *processes = state;

	process_table_free(&processes->table);
	free(processes->listed);
	free(processes);
}

static uint64_t weight(const struct process *process, size_t ranking)
{
	const uint64_t *counts = process->usage.counts;
	const uint64_t weights[RANKINGS] = {
		counts[COUNT_CPU_NS],
		process->usage.resident_bytes,
		counts[COUNT_READ_BYTES] + counts[COUNT_WRITE_BYTES],
		counts[COUNT_IO_WAIT_NS] + process->usage.blocked_threads,
	};

	return weights[ranking];
}

/* Puts it among its job's first, where it belongs there. */
static void rank(struct process *process)
{
	for (size_t ranking = 0; ranking < RANKINGS; ranking++) {
		struct process **first = process->job->first[ranking];
		size_t count = ranked_counts[ranking], at = count;
		uint64_t own = weight(process, ranking);

		while (own && at && (!first[at - 1] || weight(first[at - 1], ranking) < own))
			at--;
		if (at == count)
			continue;
		memmove(first + at + 1, first + at, (count - at - 1) * sizeof(struct process *));
		first[at] = process;
	}
}

static void list(struct processes *processes, struct process *process)
{
	if (!process || process->is_shown)
		return;
	process->is_shown = true;
	*ARRAY_APPEND(processes->listed, processes->listed_count, processes->listed_capacity) =
		process;
}

static uint64_t age_ns(const struct processes *processes, const struct process *process)
{
	return processes->now_ns - MIN(process->start_ns, processes->now_ns);
}

/* A busy process has a row in its first and last interval too, so that its total is whole. */
static void consider(struct processes *processes, struct process *process)
{
	uint64_t cpu_ns = process->usage.counts[COUNT_CPU_NS];
	uint64_t wanted_ns = cpu_ns + process->usage.counts[COUNT_WAIT_NS];
	uint64_t life_ns = process->was_alive ?
				   MIN(age_ns(processes, process), processes->elapsed_ns) :
				   processes->elapsed_ns;
	bool is_busy = wanted_ns >= life_ns / BUSY_PART &&
		       cpu_ns >= MAX(life_ns / STARVED_PART, BUSY_MIN_NS);

	rank(process);
	if (is_busy || (process->was_busy && cpu_ns) || process->usage.counts[COUNT_OOM_KILLS])
		list(processes, process);
	process->was_busy = is_busy;
}

static void sum_unless_shown(struct processes *processes, struct process *process)
{
	if (!process->is_shown)
		task_usage_add(&process->job->rest, &process->usage);
}

static void for_all(struct processes *processes,
		    void (*visit)(struct processes *processes, struct process *process))
{
	const struct process_table *table = &processes->table;

	for (size_t i = 0; i < table->processes.count; i++)
		visit(processes, table->processes.entries[i]->item);
	for (size_t i = 0; i < table->short_ones.count; i++)
		visit(processes, table->short_ones.entries[i]->item);
}

static int compare_busiest_first(const void *left, const void *right)
{
	const struct process *a = *(struct process *const *)left,
			     *b = *(struct process *const *)right;
	uint64_t a_ns = a->usage.counts[COUNT_CPU_NS], b_ns = b->usage.counts[COUNT_CPU_NS];

	return (a_ns < b_ns) - (a_ns > b_ns) ?: (a->pid > b->pid) - (a->pid < b->pid);
}

static void choose_rows(struct processes *processes)
{
	const struct index *jobs = &processes->table.jobs;

	processes->listed_count = 0;
	for_all(processes, consider);
	for (size_t i = 0; i < jobs->count; i++) {
		struct process_job *job = jobs->entries[i]->item;

		for (size_t ranking = 0; ranking < RANKINGS; ranking++)
			for (size_t at = 0; at < ranked_counts[ranking]; at++)
				list(processes, job->first[ranking][at]);
	}
	if (processes->listed_count)
		qsort(processes->listed, processes->listed_count, sizeof(struct process *),
		      compare_busiest_first);
	while (processes->listed_count > ROWS_MAX)
		processes->listed[--processes->listed_count]->is_shown = false;
	for_all(processes, sum_unless_shown);
}

static struct value *add_row(const struct processes *processes, struct record *rec,
			     const char *name, const struct task_usage *usage, struct task_row row)
{
	struct value *values =
		record_add_values(rec, processes->schema, name, processes->elapsed_ns);

	row.cpu_ns = values[CPU_TIME] = (struct value){ usage->counts[COUNT_CPU_NS],
							processes->states->counts[COUNT_CPU_NS] };
	task_usage_fill(usage, processes->states, &row, values + FIRST_USAGE);
	return values;
}

static void add_process(const struct processes *processes, const struct process *process,
			struct record *rec)
{
	const char *id = process->job->id;
	char name[NAME_MAX_BYTES + 1];
	struct value *values;

	if (process->pid)
		snprintf(name, sizeof(name), "%s/%u", process->name, process->pid);
	else
		snprintf(name, sizeof(name), "%s/many@%s", process->name, id ?: JOB_OTHER);
	values = add_row(processes, rec, name, &process->usage,
			 (struct task_row){ .job_id = id, .allowed_cpus = process->allowed_cpus });
	if (process->pid)
		values[AGE] = value_ok(age_ns(processes, process));
	if (!process->has_several_owners)
		values[OWNER] = value_ok(process->uid);
	if (process->allowed_cpus)
		values[LAST_CPU] = value_ok(process->cpu);
}

static void processes_sample(void *state, struct sampling *sample)
{
	struct processes *processes = state;
	const struct index *jobs = &processes->table.jobs;

	processes->states = task_watch_read(processes->watch, sample->now_ns);
	processes->now_ns = sample->now_ns;
	processes->elapsed_ns = sample->now_ns - sample->previous_ns;
	process_table_fold(&processes->table);
	choose_rows(processes);
	for (size_t i = 0; i < processes->listed_count; i++)
		add_process(processes, processes->listed[i], sample->record);
	for (size_t i = 0; i < jobs->count; i++) {
		const struct process_job *job = jobs->entries[i]->item;
		char name[NAME_MAX_BYTES + 1];

		snprintf(name, sizeof(name), "rest@%s", job->id ?: JOB_OTHER);
		add_row(processes, sample->record, name, &job->rest,
			(struct task_row){ .job_id = job->id });
	}
	process_table_reset(&processes->table);
}

static void processes_check(void *state, struct checklist *list)
{
	const struct processes *processes = state;
	struct error err;

	list->add(list, ABILITY, "lists all threads, with their waits and I/O, and sees each exit",
		  task_watch_is_whole(processes->watch, &err) ? NULL : &err);
}

const struct source_ops processes_source = {
	.name = "processes",
	.ability = ABILITY,
	.open = processes_open,
	.sample = processes_sample,
	.check = processes_check,
	.close = processes_close,
};
