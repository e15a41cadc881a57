#include "sampler/jobs/job_table.h"

#include <malloc.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/sorted.h"

/* After so many jobs have ended at once, their memory is worth giving back. */
#define DROPS_WORTH_A_TRIM 64

struct job *job_new(char *directory, size_t id_offset, size_t field_count)
{
	struct job *job = xcalloc(1, sizeof(*job) + field_count * sizeof(struct value));

	job->directory = directory;
	job->id = directory + id_offset;
	job->end_ns = UINT64_MAX;
	job->owner = job->logged_read_bytes = job->logged_write_bytes = value_none(STATE_MISSING);
	job_usage_init(&job->usage);
	return job;
}

void job_free(struct job *job)
{
	if (!job)
		return;
	block_free(&job->cpu_times);
	free(job->directory);
	free(job);
}

static int compare_id(const void *key, const void *entry)
{
	uint64_t a = *(const uint64_t *)key, b = ((const struct job_table_entry *)entry)->cgroup_id;

	return (a > b) - (a < b);
}

static size_t position_of(const struct job_table *table, uint64_t cgroup_id)
{
	return sorted_position(&cgroup_id, table->entries, table->count, sizeof(*table->entries),
			       compare_id);
}

static struct job_table_entry *find_entry(const struct job_table *table, uint64_t cgroup_id)
{
	size_t at = position_of(table, cgroup_id);

	return at < table->count && table->entries[at].cgroup_id == cgroup_id ?
		       &table->entries[at] :
		       NULL;
}

struct job *job_table_find(const struct job_table *table, uint64_t cgroup_id)
{
	const struct job_table_entry *entry = find_entry(table, cgroup_id);

	return entry ? entry->job : NULL;
}

static struct job_table_entry *find_or_add(struct job_table *table, uint64_t cgroup_id,
					   const char *path)
{
	struct job_table_entry *entry = find_entry(table, cgroup_id);
	size_t at = position_of(table, cgroup_id);
	const char *id = job_layout_id(table->layout, path);

	if (entry)
		return entry;
	table->entries =
		array_insert(table->entries, &table->count, &table->capacity, sizeof(*entry), at);
	entry = &table->entries[at];
	*entry = (struct job_table_entry){ .cgroup_id = cgroup_id };
	if (id && table->job_count + table->unlogged_count < JOBS_MAX) {
		entry->job = job_new(xasprintf("%s%s", table->layout->mount, path),
				     strlen(table->layout->mount) + (size_t)(id - path),
				     table->field_count);
		entry->job->cgroup_id = cgroup_id;
		table->job_count++;
		return entry;
	}
	entry->is_refused = id;
	table->refused_count += entry->is_refused;
	tracker_ignore(table->tracker, cgroup_id, true);
	return entry;
}

static void mark_gone(struct job_table *table, struct job_table_entry *entry, uint64_t time_ns)
{
	entry->is_gone = true;
	if (entry->job)
		entry->job->end_ns = time_ns;
	else
		tracker_ignore(table->tracker, entry->cgroup_id, false);
}

static void take_scanned(void *table, uint64_t cgroup_id, const char *path)
{
	find_or_add(table, cgroup_id, path)->was_scanned = true;
}

void job_table_scan(struct job_table *table)
{
	job_layout_scan(table->layout, take_scanned, table);
	for (size_t i = 0; i < table->count; i++) {
		struct job_table_entry *entry = &table->entries[i];

		if (!entry->was_scanned && !entry->is_gone)
			mark_gone(table, entry, monotonic_ns());
		entry->was_scanned = false;
	}
}

static uint64_t unix_ms(uint64_t time_ns)
{
	return (clock_ns(CLOCK_REALTIME) - (monotonic_ns() - time_ns)) / NS_PER_MS;
}

void job_table_take_event(void *context, const struct cgroup_event *event, const char *path)
{
	struct job_table *table = context;
	struct job_table_entry *entry = event->kind == JOB_MADE ?
						find_or_add(table, event->cgroup_id, path) :
						find_entry(table, event->cgroup_id);
	struct job *job = entry ? entry->job : NULL;

	if (entry && event->kind == JOB_REMOVED)
		mark_gone(table, entry, event->time_ns);
	if (!job)
		return;
	if (event->kind == JOB_MADE) {
		job->start_ns = event->time_ns;
		job->start_ms = unix_ms(event->time_ns);
		if (job->logged_read_bytes.state != STATE_OK)
			job->logged_read_bytes = job->logged_write_bytes = value_ok(0);
	} else if (event->kind != JOB_REMOVED) {
		job->has_final_usage =
			job_usage_read(&job->usage, job->directory, job->cgroup_id, &table->text) &&
			event->kind == JOB_EMPTIED;
	} else {
		job->end_ms = unix_ms(event->time_ns);
		if (event->peak_pages)
			job->usage.peak_bytes =
				value_ok(event->peak_pages * (uint64_t)getpagesize());
	}
}

void job_table_drop_ended(struct job_table *table, uint64_t counted_ns)
{
	size_t kept = 0, before = table->count;

	table->dropped_count = 0;
	for (size_t i = 0; i < before; i++) {
		struct job_table_entry entry = table->entries[i];

		if (!entry.is_gone || (entry.job && entry.job->end_ns > counted_ns)) {
			table->entries[kept++] = entry;
			continue;
		}
		table->refused_count -= entry.is_refused;
		table->job_count -= entry.job != NULL;
		table->dropped_count += entry.job != NULL;
		job_free(entry.job);
	}
	table->count = kept;
	if (before - kept >= DROPS_WORTH_A_TRIM)
		malloc_trim(0);
}

void job_table_free(struct job_table *table)
{
	for (size_t i = 0; i < table->count; i++)
		job_free(table->entries[i].job);
	free(table->entries);
	buffer_free(&table->text);
}
