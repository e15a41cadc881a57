#include "sampler/sources/processes/process_table.h"

#include <stdlib.h>
#include <sys/param.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"

/* A process is short if no sample saw it, and it ran for less than this part of an interval. */
#define SHORT_PART 100
#define SHORT_NAMES_MAX 1024
#define FOLD_STEP 4096

/* `name` is padded with zeros. */
static struct span key_of(uint64_t key[3], uint64_t number, const char *name)
{
	key[0] = number;
	memcpy(key + 1, name, TASK_NAME_BYTES);
	return (struct span){ (const char *)key, 3 * sizeof(*key) };
}

static struct process_job *find_job(struct process_table *table, const struct job *job)
{
	struct index_entry *entry = index_entry(&table->jobs, span_of(job ? job->id : ""));
	struct process_job *found = entry->item = entry->item ?: xcalloc(1, sizeof(*found));

	found->id = job ? entry->key.data : NULL;
	return found;
}

static bool is_of_job(const struct process *process, const struct job *job)
{
	const char *id = process->job->id;

	return id && job ? strcmp(id, job->id) == 0 : !id && !job;
}

static void add_short_one(struct process_table *table, const struct process *process,
			  bool may_have_more)
{
	uint64_t words[3];
	struct span key = key_of(words, (uintptr_t)process->job, process->name);
	struct process *sum = index_find(&table->short_ones, key);

	if (sum) {
		task_usage_add(&sum->usage, &process->usage);
		sum->pid = 0;
		sum->has_several_owners |= sum->uid != process->uid;
		/* A CPU is named only if all of them ran there. */
		if (sum->cpu != process->cpu)
			sum->allowed_cpus = 0;
	} else if (table->short_ones.count < SHORT_NAMES_MAX) {
		sum = index_item(&table->short_ones, key, sizeof(*sum));
		*sum = *process;
		if (may_have_more)
			sum->pid = 0;
	} else {
		task_usage_add(&process->job->rest, &process->usage);
	}
}

struct folding {
	struct process_table *table;
	bool is_early; /* between samples, when a process may yet get an entry again */
};

static bool fold_if_short(void *item, void *context)
{
	const struct folding *folding = context;
	struct process *process = item;

	if (process->was_alive ||
	    process->usage.counts[COUNT_CPU_NS] >= folding->table->interval_ns / SHORT_PART)
		return false;
	add_short_one(folding->table, process, folding->is_early);
	free(process);
	return true;
}

static void fold(struct process_table *table, bool is_early)
{
	index_remove_if(&table->processes, fold_if_short, &(struct folding){ table, is_early });
	table->fold_at = 2 * table->processes.count + FOLD_STEP;
}

void process_table_fold(struct process_table *table)
{
	fold(table, false);
}

static void note_busiest(struct process *process, const struct task_change *change)
{
	uint64_t busy_ns = change->usage.counts[COUNT_CPU_NS] + change->usage.counts[COUNT_WAIT_NS];

	if (process->allowed_cpus && busy_ns <= process->busiest_ns)
		return;
	process->busiest_ns = busy_ns;
	process->cpu = change->task->cpu;
	process->allowed_cpus = change->allowed_cpus;
}

/* What is left of a process that ended before this interval, or whose job has gone, has no row. */
static bool is_end_of_exit(const struct process_table *table, const struct task_change *change)
{
	const struct task_reading *task = change->task;
	uint64_t key[3];

	if (task->flags & TASK_IS_ALIVE)
		return false;
	if (task->job != NO_JOB && !change->job)
		return true;
	return !change->affinity_words && change->usage.counts[COUNT_CPU_NS] < NS_PER_MS &&
	       !index_find(&table->processes, key_of(key, task->pid, task->name));
}

void process_table_take(void *context, const struct task_change *change)
{
	struct process_table *table = context;
	const struct task_reading *task = change->task;
	struct index_entry *entry;
	struct process *process;
	uint64_t key[3];

	if (is_end_of_exit(table, change)) {
		task_usage_add(&find_job(table, change->job)->rest, &change->usage);
		return;
	}
	if (table->processes.count >= table->fold_at)
		fold(table, true);
	entry = index_entry_in_order(&table->processes, key_of(key, task->pid, task->name),
				     &table->next_process);
	process = entry->item;
	if (!process) {
		process = entry->item = xcalloc(1, sizeof(*process));
		memcpy(process->name, task->name, sizeof(process->name));
		process->pid = task->pid;
		process->start_ns = task->start_ns;
	}
	process->start_ns = MIN(process->start_ns, task->start_ns);
	if (!process->job || !is_of_job(process, change->job))
		process->job = find_job(table, change->job);
	process->uid = task->uid;
	process->was_alive |= change->usage.threads;
	task_usage_add(&process->usage, &change->usage);
	note_busiest(process, change);
}

static bool reset_process(void *item, void *context)
{
	struct process *process = item;

	if (!process->usage.threads) {
		free(process);
		return true;
	}
	process->job->members++;
	process->usage = (struct task_usage){ 0 };
	process->allowed_cpus = 0;
	process->is_shown = false;
	return false;
}

static bool reset_job(void *item, void *context)
{
	struct process_job *job = item;

	if (!job->members) {
		free(job);
		return true;
	}
	*job = (struct process_job){ .id = job->id };
	return false;
}

void process_table_reset(struct process_table *table)
{
	index_free(&table->short_ones, free);
	index_remove_if(&table->processes, reset_process, NULL);
	index_remove_if(&table->jobs, reset_job, NULL);
}

void process_table_free(struct process_table *table)
{
	index_free(&table->processes, free);
	index_free(&table->short_ones, free);
	index_free(&table->jobs, free);
}
