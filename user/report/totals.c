#include "report/totals.h"

#include <stdlib.h>

#include "base/alloc.h"

static void add_interval(struct total *total, const struct record *rec)
{
	struct record *sum = &total->intervals;
	uint64_t start_ms = sum->start_ms, end_ms = sum->end_ms;

	record_add_later(sum, rec);
	/* The wall clock may have stepped back, and some inputs have no time. */
	sum->start_ms = start_ms && (!rec->start_ms || start_ms < rec->start_ms) ? start_ms :
										   rec->start_ms;
	sum->end_ms = end_ms > rec->end_ms ? end_ms : rec->end_ms;
	total->interval_count++;
}

struct total *totals_add(struct totals *totals, const struct sample *sample)
{
	struct index_entry *entry = index_entry(&totals->hosts, span_of(sample->host));
	struct total *total = entry->item ? entry->item : xcalloc(1, sizeof(*total));

	entry->item = total;
	total->host = entry->key.data;
	total->run = sample->run;
	if (!sample->since_boot) {
		add_interval(total, sample->record);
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

	record_free(&total->intervals);
	record_free(&total->since_boot);
	free(total);
}

void totals_free(struct totals *totals)
{
	index_free(&totals->hosts, free_total);
}
