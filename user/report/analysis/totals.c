#include "report/analysis/totals.h"

#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/model/job.h"
#include "report/read/rows.h"

#define BOTH_MODES 3
/* Each run measures its clock anew. */
#define CLOCK_TOLERANCE 0.01

static void add_interval(struct total *total, const struct record *rec, bool skips_job_cpus)
{
	struct block summed = { 0 };

	for (size_t i = 0; i < rec->block_count; i++) {
		const struct block *block = &rec->blocks[i];

		if (skips_job_cpus && strcmp(block->schema->scope, JOB_CPU_SCOPE) == 0)
			continue;
		if (total->summed_scope && strcmp(block->schema->scope, total->summed_scope) == 0) {
			block_reset(&summed, block->schema, block->name);
			rows_add_sum(&summed, WHOLE_NODE, block);
			block = &summed;
		}
		block_add_later(record_sum_block(&total->sum, block), block);
	}
	record_sum_extend(&total->sum, rec);
	block_free(&summed);
}

struct total *totals_add(struct totals *totals, const struct sample *sample)
{
	struct index_entry *entry = index_entry(&totals->hosts, span_of(sample->host));
	struct total *total = entry->item;

	if (!total) {
		total = entry->item = xcalloc(1, sizeof(*total));
		total->host = entry->key.data;
		total->summed_scope = totals->summed_scope;
	}
	total->run = sample->run;
	if (!sample->since_boot) {
		total->modes |= 1U << sample->run->user_only;
		total->has_other_tools |= !sample->sequence;
		add_interval(total, sample->record, totals->skips_job_cpus);
	} else if (sample->record->end_ms >= total->since_boot.end_ms) {
		record_clear(&total->since_boot);
		record_add_later(&total->since_boot, sample->record);
	}
	return total;
}

static void mark_partial(struct block *block)
{
	for (size_t row = 0; row < block->row_count; row++) {
		struct value *values = block_values(block, row);

		for (size_t i = 0; i < block->schema->field_count; i++)
			if (block->schema->fields[i].kind == FIELD_COUNT)
				values[i].state = state_worse(values[i].state, STATE_PARTIAL);
	}
}

void total_mark_partial_groups(struct total *total, bool *told_of_modes)
{
	struct record_sum *sum = &total->sum;

	if (total->modes == BOTH_MODES && !*told_of_modes) {
		notice("the sums of '%s' mix runs that counted with and without --user",
		       total->host);
		*told_of_modes = true;
	}
	for (size_t i = 0; !total->has_other_tools && i < sum->record.block_count; i++)
		if ((total->modes == BOTH_MODES ||
		     sum->shares[i].record_count < sum->record_count) &&
		    strcmp(sum->record.blocks[i].schema->scope, "counter") == 0)
			mark_partial(&sum->record.blocks[i]);
}

void total_mark_split_things(struct total *total)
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
	for (size_t i = 0; i < totals->hosts.count; i++)
		total_mark_partial_groups(totals->hosts.entries[i]->item, &totals->told_of_modes);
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

		total_mark_split_things(total);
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
	record_free(&total->since_boot);
	free(total);
}

void totals_free(struct totals *totals)
{
	index_free(&totals->hosts, free_total);
}
