#include "report/totals.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "model/job.h"

struct block *record_sum_block(struct record_sum *sum, const struct block *like)
{
	/* A node's row and CPUs' rows cannot share a block. */
	bool is_whole_node = like->row_count && like->rows[0].cpu == WHOLE_NODE;
	char key[sizeof(void *) + 1 + NAME_MAX_BYTES], *end;
	struct index_entry *entry;

	end = mempcpy(key, &like->schema, sizeof(void *));
	*end++ = (char)is_whole_node;
	end = mempcpy(end, like->name, strlen(like->name));
	entry = index_entry(&sum->positions, (struct span){ key, (size_t)(end - key) });
	if (!entry->item) {
		record_add_block(sum->record, like->schema, like->name);
		entry->item = (void *)sum->record->block_count;
	}
	return &sum->record->blocks[(size_t)entry->item - 1];
}

void record_sum_extend(struct record *sum, const struct record *rec)
{
	/* The wall clock may have stepped back, and some inputs have no time. */
	if (!sum->start_ms || (rec->start_ms && rec->start_ms < sum->start_ms))
		sum->start_ms = rec->start_ms;
	if (rec->end_ms > sum->end_ms)
		sum->end_ms = rec->end_ms;
	sum->elapsed_ns += rec->elapsed_ns;
}

void record_sum_free(struct record_sum *sum)
{
	index_free(&sum->positions, NULL);
}

static void add_interval(struct total *total, const struct record *rec, bool skips_job_cpus)
{
	total->sum.record = &total->intervals;
	for (size_t i = 0; i < rec->block_count; i++) {
		const struct block *block = &rec->blocks[i];

		if (!skips_job_cpus || strcmp(block->schema->scope, JOB_CPU_SCOPE) != 0)
			block_add_later(record_sum_block(&total->sum, block), block);
	}
	record_sum_extend(&total->intervals, rec);
	total->interval_count++;
}

struct total *totals_add(struct totals *totals, const struct sample *sample)
{
	struct index_entry *entry = index_entry(&totals->hosts, span_of(sample->host));
	struct total *total = entry->item ? entry->item : xcalloc(1, sizeof(*total));

	entry->item = total;
	total->host = entry->key.data;
	if (total->run && total->run->user_only != sample->run->user_only &&
	    !totals->told_of_modes) {
		notice("the sums of '%s' mix runs that counted with and without --user",
		       total->host);
		totals->told_of_modes = true;
	}
	total->run = sample->run;
	if (!sample->since_boot) {
		add_interval(total, sample->record, totals->skips_job_cpus);
	} else if (sample->record->end_ms >= total->since_boot.end_ms) {
		record_clear(&total->since_boot);
		record_add_later(&total->since_boot, sample->record);
	}
	return total;
}

void totals_give(struct totals *totals, const struct sink *sink)
{
	index_sort(&totals->hosts);
	for (size_t i = 0; i < totals->hosts.count; i++) {
		const struct total *total = totals->hosts.entries[i]->item;
		struct sample sample = { .run = total->run,
					 .record = &total->intervals,
					 .host = total->host,
					 .path = "" };

		if (total->interval_count)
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
	record_free(&total->intervals);
	record_free(&total->since_boot);
	free(total);
}

void totals_free(struct totals *totals)
{
	index_free(&totals->hosts, free_total);
}
