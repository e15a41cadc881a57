#include "report/jobs/parts.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "model/job.h"

static bool has_scope(const struct block *block, const char *scope)
{
	return block->row_count && strcmp(block->schema->scope, scope) == 0;
}

static void gather_host(struct index *jobs, const struct total *host)
{
	const struct block *blocks = host->intervals.blocks;

	for (size_t i = 0; i < host->intervals.block_count; i++) {
		struct index_entry *entry;
		struct job_total *job;

		if (!has_scope(&blocks[i], JOB_SCOPE))
			continue;
		entry = index_entry(jobs, span_of(blocks[i].name));
		job = entry->item = entry->item ?: xcalloc(1, sizeof(*job));
		job->id = entry->key.data;
		job->parts = array_reserve(job->parts, &job->capacity, job->count + 1,
					   sizeof(*job->parts));
		job->parts[job->count++] = (struct job_part){ host, &blocks[i], NULL };
	}
	for (size_t i = 0; i < host->intervals.block_count; i++) {
		struct job_total *job = has_scope(&blocks[i], JOB_CPU_SCOPE) ?
						index_find(jobs, span_of(blocks[i].name)) :
						NULL;

		if (job && job->parts[job->count - 1].host == host)
			job->parts[job->count - 1].cpus = &blocks[i];
	}
}

void job_totals_gather(struct index *jobs, struct totals *totals)
{
	index_sort(&totals->hosts);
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

struct value job_total_value(const struct job_total *job, const char *field)
{
	struct value value = job_part_value(&job->parts[0], field);

	for (size_t i = 1; i < job->count; i++)
		value = join(field, value, job_part_value(&job->parts[i], field));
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
