#include "report/analysis/job_parts.h"

#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/model/job.h"

static bool has_scope(const struct block *block, const char *scope)
{
	return block->row_count && strcmp(block->schema->scope, scope) == 0;
}

static void gather_host(struct index *jobs, const struct total *host)
{
	const struct block *blocks = host->sum.record.blocks;

	for (size_t i = 0; i < host->sum.record.block_count; i++) {
		struct index_entry *entry;
		struct job_total *job;

		if (!has_scope(&blocks[i], JOB_SCOPE))
			continue;
		entry = index_entry(jobs, span_of(blocks[i].name));
		job = entry->item = entry->item ?: xcalloc(1, sizeof(*job));
		job->id = entry->key.data;
		*ARRAY_APPEND(job->parts, job->count, job->capacity) =
			(struct job_part){ host, &blocks[i], NULL };
	}
	for (size_t i = 0; i < host->sum.record.block_count; i++) {
		struct job_total *job = has_scope(&blocks[i], JOB_CPU_SCOPE) ?
						index_find(jobs, span_of(blocks[i].name)) :
						NULL;

		if (job && job->parts[job->count - 1].host == host)
			job->parts[job->count - 1].cpus = &blocks[i];
	}
}

void job_totals_gather(struct index *jobs, const struct totals *totals)
{
	for (size_t i = 0; i < totals->hosts.count; i++)
		gather_host(jobs, totals->hosts.entries[i]->item);
	index_sort(jobs);
}

static void free_job(void *item)
{
	free(((struct job_total *)item)->parts);
	free(item);
}

void job_totals_free(struct index *jobs)
{
	index_free(jobs, free_job);
}

struct value job_part_value(const struct job_part *part, const char *field)
{
	int index = schema_find_field(part->row->schema, field);

	return index < 0 ? value_none(STATE_MISSING) : block_values(part->row, 0)[index];
}

static bool is_summed(const char *field)
{
	return strcmp(field, JOB_START) != 0 && strcmp(field, JOB_END) != 0 &&
	       strcmp(field, JOB_OWNER) != 0;
}

static struct value join(const char *field, struct value a, struct value b)
{
	bool both = state_has_number(a.state) && state_has_number(b.state);

	if (is_summed(field))
		return value_sum(a, b);
	if (strcmp(field, JOB_OWNER) == 0) {
		/* On some hosts only the scheduler's own helpers may have run, as root. */
		if (a.count && b.count && a.count != b.count)
			return value_none(STATE_UNDEFINED);
		return a.count || a.state == STATE_UNDEFINED || !state_has_number(b.state) ? a : b;
	}
	if (!both)
		return value_none(STATE_MISSING);
	return (a.count < b.count) == (strcmp(field, JOB_START) == 0) ? a : b;
}

/* Over the parts of the next host, which follow each other in time. */
static struct value take_host(const struct job_total *job, const char *field, size_t *next)
{
	const struct job_part *first = &job->parts[*next];
	int index = schema_find_field(first->row->schema, field);
	enum field_kind kind = index < 0 ? FIELD_LEVEL : first->row->schema->fields[index].kind;
	struct value value = job_part_value(first, field);

	while (++*next < job->count && job->parts[*next].host == first->host)
		value = combine_over_time(kind, value, job_part_value(&job->parts[*next], field));
	return value;
}

struct value job_total_value(const struct job_total *job, const char *field)
{
	size_t next = 0;
	struct value value = take_host(job, field, &next);

	while (next < job->count)
		value = join(field, value, take_host(job, field, &next));
	return value;
}

struct real job_part_busy_cpus(const struct job_part *part)
{
	struct value busy_ns = job_part_value(part, JOB_CPU_TIME);
	uint64_t elapsed_ns = part->row->rows[0].elapsed_ns;

	if (!elapsed_ns)
		return (struct real){ 0, STATE_UNDEFINED };
	return (struct real){ (double)busy_ns.count / (double)elapsed_ns, busy_ns.state };
}

struct real job_busy_cpus(const struct job_total *job)
{
	struct real busy = { 0, job_total_value(job, JOB_CPU_TIME).state };
	double busy_ns = 0, elapsed_ns = 0;

	/* The parts of one host follow each other in time. */
	for (const struct job_part *part = job->parts, *end = part + job->count; part < end;
	     part++) {
		busy_ns += (double)job_part_value(part, JOB_CPU_TIME).count;
		elapsed_ns += (double)part->row->rows[0].elapsed_ns;
		if (part + 1 < end && part[1].host == part->host)
			continue;
		busy.number += elapsed_ns > 0 ? busy_ns / elapsed_ns : 0;
		busy_ns = elapsed_ns = 0;
	}
	return busy;
}

void job_block_join_hosts(struct block *block)
{
	for (size_t i = 0; has_scope(block, JOB_SCOPE) && i < block->schema->field_count; i++) {
		const char *field = block->schema->fields[i].name;

		for (size_t row = 1; !is_summed(field) && row < block->row_count; row++) {
			struct value *joined = &block_values(block, 0)[i];

			*joined = join(field, *joined, block_values(block, row)[i]);
			block_values(block, row)[i] = value_none(STATE_ELSEWHERE);
		}
	}
}
