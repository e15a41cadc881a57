#include "sampler/jobs/job_table.h"

#include <malloc.h>
#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/sorted.h"
#include "lib/model/job.h"
#include "sampler/jobs/cgroup_watch.h"

/* After so many jobs have ended at once, their memory is worth giving back. */
#define DROPS_WORTH_A_TRIM 64

static struct job *job_new(const struct job_table *table, uint64_t key, const char *path,
			   const char *id)
{
	const char *mount = table->command ? "" : table->layout.trees[table->tree].mount;
	struct job *job = xcalloc(1, sizeof(*job));

	job->key = key;
	job->directory = xasprintf("%s%s", mount, path);
	job->path = job->directory + strlen(mount);
	job->id = table->command ? id : job->path + (id - path);
	job->end_ns = UINT64_MAX;
	return job;
}

static void free_data(const struct job_table *table, struct job *job)
{
	if (job->data)
		table->listener.free_data(job->data);
	job->data = NULL;
}

static void job_free(const struct job_table *table, struct job *job)
{
	if (!job)
		return;
	free_data(table, job);
	free(job->directory);
	free(job);
}

static void free_retired(struct job_table *table)
{
	for (size_t i = 0; i < table->retired_count; i++)
		job_free(table, table->retired[i]);
	table->retired_count = 0;
}

/*
 * Two attempts must differ in name wherever they can meet in a record, or follow each other with no
 * record between. Cgroups with one id that exist together are one attempt.
 */
static unsigned next_attempt(const struct job_table *table, const char *id)
{
	unsigned attempt = 1;

	for (size_t i = 0; i < table->count + table->retired_count; i++) {
		const struct job *job = i < table->count ? table->entries[i].job :
							   table->retired[i - table->count];
		unsigned least = job ? job->attempt + (job->end_ns != UINT64_MAX) : 0;

		if (least > attempt && strcmp(job->id, id) == 0)
			attempt = least;
	}
	for (size_t i = 0; attempt > 1 && i < table->count; i++) {
		const struct job *job = table->entries[i].job;

		if (job && job->end_ns == UINT64_MAX && strcmp(job->id, id) == 0)
			return job->attempt;
	}
	return attempt;
}

static int compare_key(const void *key, const void *entry)
{
	uint64_t a = *(const uint64_t *)key, b = ((const struct job_table_entry *)entry)->key;

	return (a > b) - (a < b);
}

static size_t position_of(const struct job_table *table, uint64_t key)
{
	return sorted_position(&key, table->entries, table->count, sizeof(*table->entries),
			       compare_key);
}

static struct job_table_entry *find_entry(const struct job_table *table, uint64_t key)
{
	size_t at = position_of(table, key);

	return at < table->count && table->entries[at].key == key ? &table->entries[at] : NULL;
}

struct job *job_table_find(const struct job_table *table, uint64_t key)
{
	const struct job_table_entry *entry = find_entry(table, key);

	return entry ? entry->job : NULL;
}

struct job *job_table_find_pid(const struct job_table *table, int pid)
{
	if (table->command)
		return cgroup_watch_is_descendant(table->watch, pid) ?
			       job_table_find(table, COMMAND_KEY) :
			       NULL;
	return pid > 0 ? job_table_find(table,
					job_layout_key_of_pid(&table->layout, table->tree, pid)) :
			 NULL;
}

static struct job_table_entry *find_or_add(struct job_table *table, uint64_t key, const char *path)
{
	struct job_table_entry *entry = find_entry(table, key);
	size_t at = position_of(table, key);
	const char *id = table->command ? table->command->id : job_layout_id(&table->layout, path);

	if (entry)
		return entry;
	table->entries =
		array_insert(table->entries, &table->count, &table->capacity, sizeof(*entry), at);
	entry = &table->entries[at];
	*entry = (struct job_table_entry){ .key = key };
	if (id && table->job_count + table->unlogged_count < JOBS_MAX) {
		unsigned attempt = next_attempt(table, id);

		entry->job = job_new(table, key, path, id);
		entry->job->attempt = attempt;
		table->job_count++;
		return entry;
	}
	entry->is_refused = id;
	table->refused_count += entry->is_refused;
	cgroup_watch_ignore(table->watch, key, true);
	return entry;
}

static void mark_gone(struct job_table *table, struct job_table_entry *entry, uint64_t time_ns)
{
	entry->is_gone = true;
	if (entry->job)
		entry->job->end_ns = time_ns;
	else
		cgroup_watch_ignore(table->watch, entry->key, false);
}

static void mark_scanned(void *table, uint64_t key, const char *path)
{
	struct job_table_entry *entry = find_entry(table, key);

	if (entry)
		entry->was_scanned = true;
}

static void add_scanned(void *table, uint64_t key, const char *path)
{
	find_or_add(table, key, path);
}

/* Makes the table agree with a tree: at the start, after events were lost, and for another tree. */
static void scan(struct job_table *table, enum job_tree tree)
{
	table->task_moved |= tree != table->tree;
	table->tree = tree;
	cgroup_watch_follow(table->watch, tree);
	/* The gone ones first, so that a successor with the same id is a new attempt. */
	job_layout_scan(&table->layout, tree, mark_scanned, table);
	for (size_t i = 0; i < table->count; i++) {
		struct job_table_entry *entry = &table->entries[i];

		if (!entry->was_scanned && !entry->is_gone)
			mark_gone(table, entry, monotonic_ns());
		entry->was_scanned = false;
	}
	job_layout_scan(&table->layout, tree, add_scanned, table);
}

static uint64_t unix_ms(uint64_t time_ns)
{
	return (clock_ns(CLOCK_REALTIME) - (monotonic_ns() - time_ns)) / NS_PER_MS;
}

static bool has_running_job(const struct job_table *table)
{
	for (size_t i = 0; i < table->count; i++)
		if (table->entries[i].job && !table->entries[i].is_gone)
			return true;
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
	if (table->listener.take_event)
		table->listener.take_event(table->listener.context, job, event);
}

/* The hierarchy of v1's memory controller has the peak, whichever one is followed. */
static void pass_on_peak(const struct job_table *table, const struct cgroup_event *event,
			 const char *path)
{
	for (size_t i = table->count; i--;) {
		struct job *job = table->entries[i].job;

		if (job && strcmp(job->path, path) == 0) {
			tell_listener(table, job, event);
			return;
		}
	}
}

static void apply_event(struct job_table *table, const struct cgroup_event *event, const char *path)
{
	struct job_table_entry *entry = event->kind == JOB_MADE ?
						find_or_add(table, event->key, path) :
						find_entry(table, event->key);
	struct job *job = entry ? entry->job : NULL;

	if (entry && event->kind == JOB_REMOVED)
		mark_gone(table, entry, event->time_ns);
	if (!job)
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
	if (!cgroup_watch_read(table->watch)) {
		notice("events of cgroups were lost; jobs that have come and gone since count as " JOB_OTHER);
		scan_tree_with_jobs(table);
	}
	if (table->task_moved)
		tell_listener(table, NULL, &(struct cgroup_event){ .kind = JOB_TASK_MOVED });
	table->task_moved = false;
}

void job_table_begin_sample(struct job_table *table, uint64_t now_ns, bool is_logged)
{
	table->unlogged_count = is_logged ? 0 : table->retired_count;
	table->is_logged = is_logged;
	table->counted_ns = now_ns;
}

static void retire(struct job_table *table, struct job *job)
{
	free_data(table, job);
	table->retired = array_reserve(table->retired, &table->retired_capacity,
				       table->retired_count + 1, sizeof(struct job *));
	table->retired[table->retired_count++] = job;
	table->job_count--;
}

/* Forgets the cgroups that are gone, but no job whose end some source has yet to count. */
void job_table_end_sample(struct job_table *table)
{
	size_t kept = 0, before = table->count;

	if (table->is_logged)
		free_retired(table);
	for (size_t i = 0; i < before; i++) {
		struct job_table_entry entry = table->entries[i];

		if (!entry.is_gone || (entry.job && entry.job->end_ns > table->counted_ns)) {
			table->entries[kept++] = entry;
			continue;
		}
		table->refused_count -= entry.is_refused;
		if (entry.job)
			retire(table, entry.job);
	}
	table->count = kept;
	if (before - kept >= DROPS_WORTH_A_TRIM)
		malloc_trim(0);
}

struct job_table *job_table_new(const char *pattern, struct job_command *command, struct error *err)
{
	struct job_table *table = xcalloc(1, sizeof(*table));

	table->command = command;
	/* A command needs no cgroups, but may have limits in them. */
	if (job_layout_init(&table->layout, pattern ?: "", err) == 0 || command)
		table->watch = cgroup_watch_new(&table->layout, command ? command->child.pid : 0,
						take_event, table, err);
	if (!table->watch) {
		free(table);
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
	cgroup_watch_free(table->watch);
	for (size_t i = 0; i < table->count; i++)
		job_free(table, table->entries[i].job);
	free_retired(table);
	free(table->retired);
	free(table->entries);
	free(table);
}

int job_table_share(const struct job_table *table, struct bpf_object *object, struct job_rule *rule)
{
	return cgroup_watch_share(table->watch, object, rule);
}
