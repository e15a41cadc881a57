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
	uint64_t a = *(const uint64_t *)key, b = ((const struct roster_entry *)entry)->cgroup_id;

	return (a > b) - (a < b);
}

static size_t position_of(const struct roster *roster, uint64_t cgroup_id)
{
	return sorted_position(&cgroup_id, roster->entries, roster->count, sizeof(*roster->entries),
			       compare_id);
}

static struct roster_entry *find_entry(const struct roster *roster, uint64_t cgroup_id)
{
	size_t at = position_of(roster, cgroup_id);

	return at < roster->count && roster->entries[at].cgroup_id == cgroup_id ?
		       &roster->entries[at] :
		       NULL;
}

struct job *roster_find(const struct roster *roster, uint64_t cgroup_id)
{
	const struct roster_entry *entry = find_entry(roster, cgroup_id);

	return entry ? entry->job : NULL;
}

static struct roster_entry *find_or_add(struct roster *roster, uint64_t cgroup_id, const char *path)
{
	struct roster_entry *entry = find_entry(roster, cgroup_id);
	size_t at = position_of(roster, cgroup_id);
	const char *id = job_layout_id(roster->layout, path);

	if (entry)
		return entry;
	roster->entries = array_insert(roster->entries, &roster->count, &roster->capacity,
				       sizeof(*entry), at);
	entry = &roster->entries[at];
	*entry = (struct roster_entry){ .cgroup_id = cgroup_id };
	if (id && roster->job_count + roster->unlogged_count < JOBS_MAX) {
		entry->job = job_new(xasprintf("%s%s", roster->layout->mount, path),
				     strlen(roster->layout->mount) + (size_t)(id - path),
				     roster->field_count);
		entry->job->cgroup_id = cgroup_id;
		roster->job_count++;
		return entry;
	}
	entry->is_refused = id;
	roster->refused_count += entry->is_refused;
	tracker_ignore(roster->tracker, cgroup_id, true);
	return entry;
}

static void mark_gone(struct roster *roster, struct roster_entry *entry, uint64_t time_ns)
{
	entry->is_gone = true;
	if (entry->job)
		entry->job->end_ns = time_ns;
	else
		tracker_ignore(roster->tracker, entry->cgroup_id, false);
}

static void take_scanned(void *roster, uint64_t cgroup_id, const char *path)
{
	find_or_add(roster, cgroup_id, path)->was_scanned = true;
}

void roster_scan(struct roster *roster)
{
	job_layout_scan(roster->layout, take_scanned, roster);
	for (size_t i = 0; i < roster->count; i++) {
		struct roster_entry *entry = &roster->entries[i];

		if (!entry->was_scanned && !entry->is_gone)
			mark_gone(roster, entry, monotonic_ns());
		entry->was_scanned = false;
	}
}

static uint64_t unix_ms(uint64_t time_ns)
{
	return (clock_ns(CLOCK_REALTIME) - (monotonic_ns() - time_ns)) / NS_PER_MS;
}

void roster_take_news(void *context, const struct job_news *news, const char *path)
{
	struct roster *roster = context;
	struct roster_entry *entry = news->kind == JOB_MADE ?
					     find_or_add(roster, news->cgroup_id, path) :
					     find_entry(roster, news->cgroup_id);
	struct job *job = entry ? entry->job : NULL;

	if (entry && news->kind == JOB_REMOVED)
		mark_gone(roster, entry, news->time_ns);
	if (!job)
		return;
	if (news->kind == JOB_MADE) {
		job->start_ns = news->time_ns;
		job->start_ms = unix_ms(news->time_ns);
		if (job->logged_read_bytes.state != STATE_OK)
			job->logged_read_bytes = job->logged_write_bytes = value_ok(0);
	} else if (news->kind != JOB_REMOVED) {
		job->has_final_usage = job_usage_read(&job->usage, job->directory, job->cgroup_id,
						      &roster->text) &&
				       news->kind == JOB_EMPTIED;
	} else {
		job->end_ms = unix_ms(news->time_ns);
		if (news->peak_pages)
			job->usage.peak_bytes =
				value_ok(news->peak_pages * (uint64_t)getpagesize());
	}
}

void roster_drop_ended(struct roster *roster, uint64_t counted_ns)
{
	size_t kept = 0, before = roster->count;

	roster->dropped_count = 0;
	for (size_t i = 0; i < before; i++) {
		struct roster_entry entry = roster->entries[i];

		if (!entry.is_gone || (entry.job && entry.job->end_ns > counted_ns)) {
			roster->entries[kept++] = entry;
			continue;
		}
		roster->refused_count -= entry.is_refused;
		roster->job_count -= entry.job != NULL;
		roster->dropped_count += entry.job != NULL;
		job_free(entry.job);
	}
	roster->count = kept;
	if (before - kept >= DROPS_WORTH_A_TRIM)
		malloc_trim(0);
}

void roster_free(struct roster *roster)
{
	for (size_t i = 0; i < roster->count; i++)
		job_free(roster->entries[i].job);
	free(roster->entries);
	buffer_free(&roster->text);
}
