#include "report/analysis/latest.h"

#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "report/read/rows.h"

#define SILENT_INTERVALS 3
/* For a shared file system to show a record, and for two clocks to differ. */
#define LATENESS_NS (60 * NS_PER_S)

static void free_instance(void *item)
{
	struct instance *instance = item;

	block_free(&instance->latest);
	block_free(&instance->sum);
	free(instance);
}

static void add_earlier(struct instance *instance, const struct block *earlier)
{
	struct block sum = { 0 };

	block_reset(&sum, earlier->schema, earlier->name);
	block_add_later(&sum, earlier);
	block_add_later(&sum, &instance->sum);
	block_free(&instance->sum);
	instance->sum = sum;
}

static void take_block(struct latest *latest, struct host *host, const struct sample *sample,
		       const struct block *block)
{
	struct instance *instance;

	buffer_clear(&latest->key);
	buffer_add(&latest->key, block->schema->scope);
	buffer_add_char(&latest->key, ' ');
	buffer_add(&latest->key, block->name);
	if (sample->is_late) {
		instance = index_find(&host->instances, buffer_span(&latest->key));
		if (instance && instance->sum.schema == block->schema && !sample->since_boot &&
		    rows_are_of_cpus(&instance->sum) == rows_are_of_cpus(block))
			add_earlier(instance, block);
		return;
	}
	instance = index_item(&host->instances, buffer_span(&latest->key), sizeof(*instance));
	if (instance->sum.schema && schema_extends(block->schema, instance->sum.schema))
		block_widen_in_place(&instance->sum, block->schema);
	if (instance->sum.schema != block->schema || sample->since_boot ||
	    rows_are_of_cpus(&instance->sum) != rows_are_of_cpus(block))
		block_reset(&instance->sum, block->schema, block->name);
	block_add_later(&instance->sum, block);
	block_reset(&instance->latest, block->schema, block->name);
	block_add_later(&instance->latest, block);
	instance->host = host;
	instance->run = sample->run;
	instance->end_ms = sample->record->end_ms;
}

/* Jobs end and interfaces vanish. A snapshot file gives one moment in two samples. */
static bool is_gone(void *item, void *end_ms)
{
	struct instance *instance = item;

	if (instance->end_ms == *(uint64_t *)end_ms)
		return false;
	free_instance(instance);
	return true;
}

void latest_take(struct latest *latest, const struct sample *sample)
{
	struct index_entry *entry = index_entry(&latest->hosts, span_of(sample->host));
	struct host *host = entry->item = entry->item ? entry->item : xcalloc(1, sizeof(*host));

	host->name = entry->key.data;
	for (size_t i = 0; i < sample->record->block_count; i++)
		take_block(latest, host, sample, &sample->record->blocks[i]);
	if (sample->is_late)
		return;
	host->end_ms = sample->record->end_ms;
	host->interval_ns = sample->run->interval_ns;
	host->heard_ns = monotonic_ns();
	host->is_silent = false;
	if (!sample->since_boot)
		index_remove_if(&host->instances, is_gone, &host->end_ms);
}

/* Its last values would go on as if measured: rates of 0, and the same CPI for ever. */
static bool has_fallen_silent(const struct host *host)
{
	uint64_t patience_ns = SILENT_INTERVALS * host->interval_ns;
	uint64_t now_ns = clock_ns(CLOCK_REALTIME), unheard_ns = monotonic_ns() - host->heard_ns;

	/* The record's own time may be in the future. */
	return patience_ns && unheard_ns > patience_ns &&
	       (unheard_ns > patience_ns + LATENESS_NS ||
		now_ns > host->end_ms * NS_PER_MS + patience_ns + LATENESS_NS);
}

bool latest_note_silence(struct latest *latest)
{
	bool has_events = false;

	for (size_t i = 0; i < latest->hosts.count; i++) {
		struct host *host = latest->hosts.entries[i]->item;

		if (!host->is_silent && has_fallen_silent(host))
			host->is_silent = has_events = true;
	}
	return has_events;
}

static void free_host(void *host)
{
	index_free(&((struct host *)host)->instances, free_instance);
	free(host);
}

void latest_free(struct latest *latest)
{
	index_free(&latest->hosts, free_host);
	buffer_free(&latest->key);
}
