#include "report/analysis/totals.h"

#include <stdlib.h>
#include <sys/param.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/model/job.h"
#include "report/read/rows.h"

#define BOTH_MODES 3
/* Each run measures its clock anew. */
#define CLOCK_TOLERANCE 0.01
/* Each CPU is read by its own timer. */
#define ELAPSED_SLACK_NS (100 * NS_PER_MS)
/* A job's start is known a little before the record in which it first counts. */
#define JOB_START_SLACK_MS 100
#define UNPACKED_HOSTS_MAX 32

struct job_life {
	uint64_t last_record; /* counted from 1 */
	uint32_t last_run;
	bool is_cut; /* some of it has no record */
	bool has_ended;
};

/* Each of a job's records must go on from the one before, or hold its start. */
static void follow_job(struct total *total, const struct block *job, const struct sample *sample)
{
	int start = schema_find_field(job->schema, JOB_START);
	int end = schema_find_field(job->schema, JOB_END);
	struct job_life *seen;
	bool goes_on, starts;

	if (start < 0 || end < 0)
		return;
	seen = index_item(&total->jobs, span_of(job->name), sizeof(*seen));
	goes_on = seen->last_record && seen->last_record == total->sum.record_count &&
		  !sample->follows_gap;
	starts = (!seen->last_record || seen->has_ended) &&
		 state_has_number(job->values[start].state) &&
		 field_number(&job->schema->fields[start], job->values[start]) * 1000 +
				 JOB_START_SLACK_MS >=
			 (double)sample->record->start_ms;
	seen->is_cut |= !goes_on && !starts;
	seen->last_record = total->sum.record_count + 1;
	seen->last_run = total->run_count;
	seen->has_ended = state_has_number(job->values[end].state);
}

static void add_block(struct total *total, const struct block *block, const struct sample *sample)
{
	struct block *sum = record_sum_block(&total->sum, &block);
	struct share *seen = &total->sum.shares[sum - total->sum.record.blocks];

	block_add_later(sum, block);
	if (block_is_job(block) && sample->sequence)
		follow_job(total, block, sample);
	seen->run_count += seen->last_run != total->run_count;
	seen->last_run = total->run_count;
}

static void note_run(struct total *total, const struct sample *sample)
{
	bool is_first = !total->run_count, is_ours = sample->sequence;

	total->modes |= 1U << sample->run->user_only;
	total->has_other_tools |= !is_ours;
	total->run_count += is_first || (is_ours && sample->starts_run);
	total->lost_ms += sample->lost_ms;
	total->found_ms += sample->found_ms;
	/* Within a run, a CPU has no row only while it is offline and has nothing to count. */
	total->cpus_differ |= !is_first && sample->starts_run &&
			      sample->cpus_key != total->cpus_key;
	total->cpus_key = sample->cpus_key;
	total->goes_on_unselected = sample->goes_on_unselected;
}

/* A tool may write a file for each of its tables. They all cover the same time. */
static void drop_repeated_time(struct total *total, const struct record *rec)
{
	struct period period = { rec->start_ms, rec->end_ms };

	total->sum.record.elapsed_ns -= count_share(rec->elapsed_ns,
						    periods_cover_ms(&total->tabled, period),
						    rec->end_ms - rec->start_ms);
	periods_add(&total->tabled, period);
}

static void add_interval(const struct totals *totals, struct total *total,
			 const struct sample *sample)
{
	const struct record *rec = sample->record;
	struct block summed = { 0 };

	for (size_t i = 0; i < rec->block_count; i++) {
		const struct block *block = &rec->blocks[i];

		if (totals->skips_job_cpus && block->schema->traits->is_job_detail)
			continue;
		block = job_attempts_name(&total->attempts, sample, total->sum.record_count + 1,
					  block);
		if (totals->sums_job_cpus && block->schema->traits->is_job_detail) {
			block_reset(&summed, block->schema, block->name);
			block_add_sum(&summed, WHOLE_NODE, block);
			block = &summed;
		}
		add_block(total, block, sample);
	}
	record_sum_extend(&total->sum, rec);
	if (sample->tables && rec->start_ms && rec->start_ms < rec->end_ms)
		drop_repeated_time(total, rec);
	block_free(&summed);
}

const struct record *totals_open(struct totals *totals, struct total *total)
{
	if (totals->open && totals->open != total && totals->packs_cpus &&
	    totals->hosts.count > UNPACKED_HOSTS_MAX)
		record_sum_pack(&totals->open->sum);
	totals->open = total;
	if (total->sum.is_packed)
		record_sum_unpack(&total->sum);
	return &total->sum.record;
}

static void open_to_change(struct totals *totals, struct total *total)
{
	totals_open(totals, total);
	total->sum.has_packed_copy = false;
}

void totals_join(struct totals *totals, struct totals *part)
{
	size_t next = totals->hosts.count;

	index_join(&totals->hosts, &part->hosts);
	while (next < totals->hosts.count)
		totals_open(totals, totals->hosts.entries[next++]->item);
}

struct total *totals_add(struct totals *totals, const struct sample *sample)
{
	struct index_entry *entry = index_entry(&totals->hosts, span_of(sample->host));
	struct total *total = entry->item;

	if (!total) {
		total = entry->item = xcalloc(1, sizeof(*total));
		total->host = entry->key.data;
	}
	open_to_change(totals, total);
	total->run = sample->run;
	if (!sample->since_boot) {
		note_run(total, sample);
		add_interval(totals, total, sample);
	} else if (sample->record->end_ms >= total->since_boot.end_ms) {
		record_clear(&total->since_boot);
		record_add_later(&total->since_boot, sample->record);
	}
	return total;
}

static void mark_row(struct block *block, size_t row)
{
	struct value *values = block_values(block, row);

	for (size_t i = 0; i < block->schema->field_count; i++)
		if (block->schema->fields[i].kind == FIELD_COUNT)
			values[i].state = state_worse(values[i].state, STATE_PARTIAL);
}

static void mark_partial(struct block *block)
{
	for (size_t row = 0; row < block->row_count; row++)
		mark_row(block, row);
}

/* A node's row no longer shows which CPUs it sums. */
static void mark_short_rows(const struct total *total, struct block *block, bool is_counter)
{
	uint64_t whole_ns = total->sum.record.elapsed_ns;
	uint64_t least_ns = whole_ns - MIN(whole_ns / 20, total->run_count * ELAPSED_SLACK_NS);

	for (size_t row = 0; row < block->row_count; row++)
		if (rows_are_of_cpus(block) ? block->rows[row].elapsed_ns < least_ns : is_counter)
			mark_row(block, row);
}

/* One that has no end and is not in the last run ended while nothing was counted. */
static bool lacks_some_of_life(const struct total *total, const struct block *block)
{
	const struct job_life *life = index_find(&total->jobs, span_of(block->name));
	bool goes_on = total->goes_on_unselected && *total->goes_on_unselected;

	return life && (life->is_cut ||
			(!life->has_ended && (goes_on || life->last_run < total->run_count)));
}

/* A process has a row only while it is among the busiest. */
static bool lacks_some_rows(const struct record_sum *sum, size_t position)
{
	const struct block *block = &sum->record.blocks[position];
	const struct share *share = &sum->shares[position];
	int age = schema_find_field(block->schema, PROCESS_AGE);
	int threads = age < 0 ? -1 : schema_find_field(block->schema, TASK_THREADS);
	bool has_start, has_end;

	if (threads < 0 || !block->row_count || !state_has_number(block->values[age].state))
		return false;
	has_start = share->record_count == share->last_record ||
		    block->rows[0].elapsed_ns >= block->values[age].count;
	has_end = share->last_record == sum->record_count || !block->values[threads].count;
	return !has_start || !has_end;
}

void total_mark_partial(struct total *total, bool *told_of_modes)
{
	struct record_sum *sum = &total->sum;

	if (total->modes == BOTH_MODES && !*told_of_modes) {
		notice("the sums of '%s' mix runs that counted with and without --user",
		       total->host);
		*told_of_modes = true;
	}
	if (total->has_other_tools)
		return;
	for (size_t i = 0; i < sum->record.block_count; i++) {
		struct block *block = &sum->record.blocks[i];
		bool is_counter = block->schema->traits->is_group;

		if (block_is_of_job(block) && strcmp(block->name, JOB_OTHER) != 0) {
			if (lacks_some_of_life(total, block))
				mark_partial(block);
			continue;
		}
		if (total->lost_ms > total->found_ms || lacks_some_rows(sum, i) ||
		    sum->shares[i].run_count < total->run_count ||
		    (is_counter && (total->modes == BOTH_MODES ||
				    sum->shares[i].record_count < sum->record_count)))
			mark_partial(block);
		else if (total->cpus_differ && !block_is_of_job(block))
			mark_short_rows(total, block, is_counter);
	}
}

void total_mark_split_blocks(struct total *total)
{
	struct record_sum *sum = &total->sum;

	for (size_t i = 0; !total->has_other_tools && i < sum->record.block_count; i++) {
		if (sum->shares[i].twin) {
			mark_partial(&sum->record.blocks[i]);
			mark_partial(&sum->record.blocks[sum->shares[i].twin - 1]);
		}
	}
}

void totals_settle(struct totals *totals)
{
	index_sort(&totals->hosts);
	for (size_t i = 0; i < totals->hosts.count; i++) {
		open_to_change(totals, totals->hosts.entries[i]->item);
		total_mark_partial(totals->open, &totals->told_of_modes);
	}
}

void keep_what_is_common(struct run *common, const struct run *run)
{
	double clock_ratio = (double)run->clock_hz / (double)(common->clock_hz ?: 1);

	if (clock_ratio < 1 - CLOCK_TOLERANCE || clock_ratio > 1 + CLOCK_TOLERANCE)
		common->clock_hz = 0;
	if (common->sockets != run->sockets)
		common->sockets = 0;
	if (common->numa_domains != run->numa_domains)
		common->numa_domains = 0;
}

void totals_give(struct totals *totals, const struct sink *sink)
{
	totals_settle(totals);
	for (size_t i = 0; i < totals->hosts.count; i++) {
		struct total *total = totals->hosts.entries[i]->item;
		struct sample sample = { .run = total->run,
					 .record = &total->sum.record,
					 .host = total->host,
					 .path = "" };

		total_mark_split_blocks(total);
		if (total->sum.record_count)
			sink->take(sink->context, &sample);
		sample.record = &total->since_boot;
		sample.since_boot = true;
		if (total->since_boot.block_count)
			sink->take(sink->context, &sample);
	}
}

static void free_total(void *item)
{
	struct total *total = item;

	record_sum_free(&total->sum);
	job_attempts_free(&total->attempts);
	record_free(&total->since_boot);
	index_free(&total->jobs, free);
	periods_free(&total->tabled);
	free(total);
}

void totals_free(struct totals *totals)
{
	index_free(&totals->hosts, free_total);
	totals->open = NULL;
}
