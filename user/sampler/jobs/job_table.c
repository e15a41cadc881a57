#include "sampler/jobs/job_table.h"

#include <malloc.h>
#include <stdlib.h>
#include <sys/param.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/model/job.h"

/* After so many jobs have ended at once, their memory is worth giving back. */
#define DROPS_WORTH_A_TRIM 64

static void job_free(void *item)
{
	struct job *job = item;

	if (job->data)
		job->free_data(job->data);
	free(job->directory);
	free(job);
}

/*
 * Two attempts must differ in name wherever they can meet in a record, or follow each other with no
 * record between. Cgroups with one id that exist together are one attempt.
 */
static unsigned next_attempt(const struct job_table *table, const char *id)
{
	const struct index *lists[] = { &table->cgroups, &table->retired };
	unsigned attempt = 1;

	for (size_t list = 0; list < ARRAY_SIZE(lists); list++) {
		for (size_t i = 0; i < lists[list]->count; i++) {
			const struct job *job = lists[list]->entries[i]->item;

			if (!job->id || strcmp(job->id, id) != 0)
				continue;
			if (!job_has_ended(job))
				return job->attempt;
			attempt = MAX(attempt, job->attempt + 1);
		}
	}
	return attempt;
}

struct job *job_table_find(const struct job_table *table, uint64_t key)
{
	struct job *job = index_find(&table->cgroups, KEY_OF(key));

	return job && job->id ? job : NULL;
}

struct job *job_table_find_pid(const struct job_table *table, int pid)
{
	if (table->command)
		return cgroup_watch_is_descendant(&table->watch, pid) ?
			       job_table_find(table, COMMAND_KEY) :
			       NULL;
	return pid > 0 ? job_table_find(table,
					job_layout_key_of_pid(&table->layout, table->tree, pid)) :
			 NULL;
}

static void add_if_new(void *context, uint64_t key, const char *path)
{
	struct job_table *table = context;
	const char *mount = table->command ? "" : table->layout.trees[table->tree].mount, *id;
	struct job *job = index_item(&table->cgroups, KEY_OF(key), sizeof(*job));

	if (job->directory)
		return;
	*job = (struct job){ key, xasprintf("%s%s", mount, path), .end_ns = UINT64_MAX };
	job->path = job->directory + strlen(mount);
	id = table->command ? table->command->id : job_layout_id(&table->layout, job->path);
	if (id && table->job_count + table->unlogged_count < JOBS_MAX) {
		job->attempt = next_attempt(table, id);
		job->id = id;
		table->job_count++;
		return;
	}
	job->is_refused = id;
	table->refused_count += job->is_refused;
	cgroup_watch_ignore(&table->watch, key, true);
}

static void mark_gone(struct job_table *table, struct job *job, uint64_t time_ns)
{
	job->end_ns = time_ns;
	if (!job->id)
		cgroup_watch_ignore(&table->watch, job->key, false);
}

static void mark_scanned(void *table, uint64_t key, const char *path)
{
	struct job *job = index_find(&((struct job_table *)table)->cgroups, KEY_OF(key));

	if (job)
		job->was_scanned = true;
}

/* Makes the table agree with a tree: at the start, after events were lost, and for another tree. */
static void scan(struct job_table *table, enum job_tree tree)
{
	table->task_moved |= tree != table->tree;
	table->tree = tree;
	cgroup_watch_follow(&table->watch, tree);
	/* The gone ones first, so that a successor with the same id is a new attempt. */
	job_layout_scan(&table->layout, tree, mark_scanned, table);
	for (size_t i = 0; i < table->cgroups.count; i++) {
		struct job *job = table->cgroups.entries[i]->item;

		if (!job->was_scanned && !job_has_ended(job))
			mark_gone(table, job, monotonic_ns());
		job->was_scanned = false;
	}
	job_layout_scan(&table->layout, tree, add_if_new, table);
}

static uint64_t unix_ms(uint64_t time_ns)
{
	return (clock_ns(CLOCK_REALTIME) - (monotonic_ns() - time_ns)) / NS_PER_MS;
}

static bool has_running_job(const struct job_table *table)
{
	for (size_t i = 0; i < table->cgroups.count; i++) {
		const struct job *job = table->cgroups.entries[i]->item;

		if (job->id && !job_has_ended(job))
			return true;
	}
	return false;
}

static void scan_tree_with_jobs(struct job_table *table)
{
	size_t count;

	scan(table,
	     has_running_job(table) ? table->tree : job_layout_find_jobs(&table->layout, &count));
}

static void tell_listener(const struct job_table *table, struct job *job,
			  const struct cgroup_event *event)
{
	if (table->listen)
		table->listen(table->listener, job, event);
}

/* The hierarchy of v1's memory controller has the peak, whichever one is followed. */
static void pass_on_peak(const struct job_table *table, const struct cgroup_event *event,
			 const char *path)
{
	for (size_t i = table->cgroups.count; i--;) {
		struct job *job = table->cgroups.entries[i]->item;

		if (job->id && strcmp(job->path, path) == 0) {
			tell_listener(table, job, event);
			return;
		}
	}
}

static void apply_event(struct job_table *table, const struct cgroup_event *event, const char *path)
{
	struct job *job;

	if (event->kind == JOB_MADE)
		add_if_new(table, event->key, path);
	job = index_find(&table->cgroups, KEY_OF(event->key));
	if (job && event->kind == JOB_REMOVED)
		mark_gone(table, job, event->time_ns);
	if (!job || !job->id)
		return;
	if (event->kind == JOB_MADE) {
		job->start_ns = event->time_ns;
		job->start_ms = unix_ms(event->time_ns);
	} else if (event->kind == JOB_REMOVED) {
		job->end_ms = unix_ms(event->time_ns);
	}
	tell_listener(table, job, event);
}

/*
 * In cgroup v1 a job has a cgroup of the same path in several trees, and the scheduler's settings
 * say in which. Each holds its tasks, so we follow the first in which a job appears.
 */
static void take_event(void *context, const struct cgroup_event *event, const char *path)
{
	struct job_table *table = context;
	enum job_tree tree = (enum job_tree)JOB_KEY_TREE(event->key);

	if (event->kind == JOB_TASK_MOVED) {
		table->task_moved = true;
		return;
	}
	if (!job_layout_has(&table->layout, tree))
		return;
	if (tree != table->tree && event->kind == JOB_MADE && job_layout_id(&table->layout, path) &&
	    !has_running_job(table))
		scan(table, tree);
	if (tree == table->tree)
		apply_event(table, event, path);
	else if (event->peak_pages)
		pass_on_peak(table, event, path);
}

void job_table_note_command(struct job_table *table, enum cgroup_event_kind kind)
{
	/* The listener reads a job's files at these two. */
	const struct cgroup_event filled = { JOB_POPULATED, COMMAND_KEY, monotonic_ns(), 0 },
				  emptied = { JOB_EMPTIED, COMMAND_KEY, filled.time_ns, 0 };

	if (kind == JOB_REMOVED)
		apply_event(table, &emptied, "");
	apply_event(table, &(struct cgroup_event){ kind, COMMAND_KEY, filled.time_ns, 0 }, "");
	if (kind == JOB_MADE)
		apply_event(table, &filled, "");
}

void job_table_update(struct job_table *table)
{
	if (!cgroup_watch_read(&table->watch)) {
		notice("events of cgroups were lost; jobs that have come and gone since count as " JOB_OTHER);
		scan_tree_with_jobs(table);
	}
	if (table->task_moved)
		tell_listener(table, NULL, &(struct cgroup_event){ .kind = JOB_TASK_MOVED });
	table->task_moved = false;
}

void job_table_begin_sample(struct job_table *table, uint64_t now_ns, bool is_logged)
{
	table->unlogged_count = is_logged ? 0 : table->retired.count;
	table->is_logged = is_logged;
	table->counted_ns = now_ns;
}

/* Forgets a cgroup that is gone, but no job whose end some source has yet to count. */
static bool retire_if_counted(void *item, void *context)
{
	struct job_table *table = context;
	struct job *job = item;

	if (!job_has_ended(job) || (job->id && job->end_ns > table->counted_ns))
		return false;
	table->refused_count -= job->is_refused;
	if (!job->id) {
		job_free(job);
		return true;
	}
	if (job->data)
		job->free_data(job->data);
	job->data = NULL;
	index_entry(&table->retired, ADDRESS_KEY(job))->item = job;
	table->job_count--;
	return true;
}

void job_table_end_sample(struct job_table *table)
{
	size_t before = table->cgroups.count;

	if (table->is_logged)
		index_free(&table->retired, job_free);
	index_remove_if(&table->cgroups, retire_if_counted, table);
	if (before - table->cgroups.count >= DROPS_WORTH_A_TRIM)
		malloc_trim(0);
}

struct job_table *job_table_new(const char *pattern, struct job_command *command, struct error *err)
{
	struct job_table *table = xcalloc(1, sizeof(*table));

	table->command = command;
	table->watch = (struct cgroup_watch){ .take_event = take_event, .context = table };
	/* A command needs no cgroups, but may have limits in them. */
	if ((job_layout_init(&table->layout, pattern ?: "", err) < 0 && !command) ||
	    cgroup_watch_start(&table->watch, &table->layout, command ? command->child.pid : 0,
			       err) < 0) {
		job_table_free(table);
		return NULL;
	}
	if (!command)
		scan_tree_with_jobs(table);
	return table;
}

void job_table_free(struct job_table *table)
{
	if (!table)
		return;
	cgroup_watch_stop(&table->watch);
	index_free(&table->cgroups, job_free);
	index_free(&table->retired, job_free);
	free(table);
}
