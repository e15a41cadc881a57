#include "report/analysis/latest.h"

#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "report/read/rows.h"

#define SILENT_INTERVALS 3
/* For a shared file system to show a record, and for two clocks to differ. */
#define LATENESS_NS (60 * NS_PER_S)

static void free_thing(void *item)
{
	struct thing *thing = item;

	block_free(&thing->latest);
	block_free(&thing->sum);
	free(thing);
}

static void add_earlier(struct thing *thing, const struct block *earlier)
{
	struct block sum = { 0 };

	block_reset(&sum, earlier->schema, earlier->name);
	block_add_later(&sum, earlier);
	block_add_later(&sum, &thing->sum);
	block_free(&thing->sum);
	thing->sum = sum;
}

static void take_block(struct latest *latest, struct host *host, const struct sample *sample,
		       const struct block *block)
{
	struct thing *thing;

	buffer_clear(&latest->key);
	buffer_add(&latest->key, block->schema->scope);
	buffer_add_char(&latest->key, ' ');
	buffer_add(&latest->key, block->name);
	if (sample->is_late) {
		thing = index_find(&host->things, buffer_span(&latest->key));
		if (thing && thing->sum.schema == block->schema && !sample->since_boot &&
		    rows_are_of_cpus(&thing->sum) == rows_are_of_cpus(block))
			add_earlier(thing, block);
		return;
	}
	thing = index_item(&host->things, buffer_span(&latest->key), sizeof(*thing));
	if (thing->sum.schema && schema_extends(block->schema, thing->sum.schema))
		block_widen_in_place(&thing->sum, block->schema);
	if (thing->sum.schema != block->schema || sample->since_boot ||
	    rows_are_of_cpus(&thing->sum) != rows_are_of_cpus(block))
		block_reset(&thing->sum, block->schema, block->name);
	block_add_later(&thing->sum, block);
	block_reset(&thing->latest, block->schema, block->name);
	block_add_later(&thing->latest, block);
	thing->host = host;
	thing->run = sample->run;
	thing->end_ms = sample->record->end_ms;
}

/* Jobs end and interfaces vanish. A snapshot file gives one moment in two samples. */
static bool is_gone(void *item, void *end_ms)
{
	struct thing *thing = item;

	if (thing->end_ms == *(uint64_t *)end_ms)
		return false;
	free_thing(thing);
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
		index_remove_if(&host->things, is_gone, &host->end_ms);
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
	index_free(&((struct host *)host)->things, free_thing);
	free(host);
}

void latest_free(struct latest *latest)
{
	index_free(&latest->hosts, free_host);
	buffer_free(&latest->key);
}
