#include "report/analysis/job_parts.h"

#include <stdlib.h>
#include <sys/param.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/model/job.h"

/* More than clocks differ by, and less than Slurm waits before it starts a requeued job. */
#define ATTEMPT_GAP_MS 60000

static void add_part(struct index *jobs, struct span name, struct job_part part)
{
	struct job_total *job = index_item(jobs, name, sizeof(*job));

	job->id = index_entry(jobs, name)->key.data;
	*ARRAY_APPEND(job->parts, job->count, job->capacity) = part;
}

static void gather_host(struct index *ids, const struct total *host)
{
	const struct block *blocks = host->sum.record.blocks;
	struct index cpus = { 0 };

	for (size_t i = 0; i < host->sum.record.block_count; i++)
		if (blocks[i].schema->traits->is_job_detail && blocks[i].row_count)
			index_entry(&cpus, span_of(blocks[i].name))->item = (void *)&blocks[i];
	/* A job has two blocks if its sampler changed groups. The later one gets the CPUs. */
	for (size_t i = 0; i < host->sum.record.block_count; i++)
		if (blocks[i].schema->traits->is_job && blocks[i].row_count)
			add_part(ids, job_id_of(blocks[i].name),
				 (struct job_part){
					 host, &blocks[i],
					 host->sum.shares[i].twin ?
						 NULL :
						 index_find(&cpus, span_of(blocks[i].name)) });
	index_free(&cpus, NULL);
}

/* When a part ran. Where the log lacks a start or an end, its length gives that. */
struct lifetime {
	const struct job_part *part;
	uint64_t from_ms, to_ms, owner;
	bool has_start, has_end;
};

static struct lifetime lifetime_of(const struct job_part *part)
{
	uint64_t length_ms = part->row->rows[0].elapsed_ns / NS_PER_MS;
	struct lifetime life = { .part = part,
				 .from_ms = block_value(part->row, JOB_START).count,
				 .to_ms = block_value(part->row, JOB_END).count,
				 .owner = block_value(part->row, JOB_OWNER).count };

	life.has_start = life.from_ms;
	life.has_end = life.to_ms;
	if (!life.has_end)
		life.to_ms = life.has_start ? life.from_ms + length_ms :
					      part->host->sum.record.end_ms;
	if (!life.has_start)
		life.from_ms = life.to_ms - MIN(life.to_ms, length_ms);
	return life;
}

static int compare_lifetimes(const void *left, const void *right)
{
	const struct lifetime *a = left, *b = right;

	if (a->from_ms != b->from_ms)
		return a->from_ms < b->from_ms ? -1 : 1;
	return (a->part > b->part) - (a->part < b->part);
}

/* `all` sums up the attempt so far, whose parts go from `first` to just before `next`. */
static bool starts_attempt(const struct lifetime *all, const struct lifetime *first,
			   const struct lifetime *next)
{
	for (const struct lifetime *other = next; other-- > first;) {
		if (other->part->host != next->part->host)
			continue;
		if (strcmp(other->part->row->name, next->part->row->name) == 0)
			return false;
		/* A job can leave a host between two steps, while it goes on elsewhere. */
		if (all->to_ms == other->to_ms ||
		    (next->to_ms > all->to_ms && next->from_ms + ATTEMPT_GAP_MS > all->to_ms))
			return true;
		break;
	}
	if (all->owner && next->owner && all->owner != next->owner)
		return next->from_ms >= all->to_ms;
	return next->from_ms > all->to_ms + ATTEMPT_GAP_MS && (next->has_start || all->has_end);
}

/* A requeued job comes back on any hosts, and each host has numbered only its own attempts. */
static void add_attempts(struct index *jobs, const struct job_total *id)
{
	AUTO_FREE struct lifetime *lives = xcalloc(id->count, sizeof(*lives));
	AUTO_FREE unsigned *numbers = xcalloc(id->count, sizeof(*numbers));
	const struct lifetime *first = lives;
	struct lifetime all = { 0 };
	unsigned number = 0;

	for (size_t i = 0; i < id->count; i++)
		lives[i] = lifetime_of(&id->parts[i]);
	qsort(lives, id->count, sizeof(*lives), compare_lifetimes);
	for (const struct lifetime *next = lives; next < lives + id->count; next++) {
		if (!number || starts_attempt(&all, first, next)) {
			number++;
			first = next;
			all = *next;
		}
		if (next->to_ms > all.to_ms) {
			all.to_ms = next->to_ms;
			all.has_end = next->has_end;
		}
		all.owner = all.owner ?: next->owner;
		numbers[next->part - id->parts] = number;
	}
	for (size_t i = 0; i < id->count; i++) {
		char name[NAME_MAX_BYTES + 1];

		job_name_attempt(name, span_of(id->id), numbers[i]);
		add_part(jobs, span_of(name), id->parts[i]);
	}
}

void job_totals_gather(struct index *jobs, const struct totals *totals)
{
	struct index ids = { 0 };

	for (size_t i = 0; i < totals->hosts.count; i++)
		gather_host(&ids, totals->hosts.entries[i]->item);
	for (size_t i = 0; i < ids.count; i++)
		add_attempts(jobs, ids.entries[i]->item);
	job_totals_free(&ids);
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
	struct value value = block_value(first->row, field);

	while (++*next < job->count && job->parts[*next].host == first->host)
		if (strcmp(field, JOB_START) != 0 || !state_has_number(value.state))
			value = combine_over_time(kind, value,
						  block_value(job->parts[*next].row, field));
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

struct real job_busy_cpus(const struct job_total *job)
{
	struct real busy = { 0, job_total_value(job, JOB_CPU_TIME).state };
	double busy_ns = 0, elapsed_ns = 0;

	/* The parts of one host follow each other in time. */
	for (const struct job_part *part = job->parts, *end = part + job->count; part < end;
	     part++) {
		busy_ns += (double)block_value(part->row, JOB_CPU_TIME).count;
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
	for (size_t i = 0; block->schema->traits->is_job && i < block->schema->field_count; i++) {
		const char *field = block->schema->fields[i].name;

		for (size_t row = 1; !is_summed(field) && row < block->row_count; row++) {
			struct value *joined = &block_values(block, 0)[i];

			*joined = join(field, *joined, block_values(block, row)[i]);
			block_values(block, row)[i] = value_none(STATE_ELSEWHERE);
		}
	}
}
