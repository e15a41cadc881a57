#include "report/grouping.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "report/jobs/parts.h"
#include "report/labels.h"
#include "report/selection.h"
#include "report/totals.h"

#define HOST_KEY "host"
/* Each run measures its clock anew. */
#define CLOCK_TOLERANCE 0.01

static bool next_key(struct span *keys, struct span *key)
{
	while (keys->length) {
		*key = span_trim(span_take_until(keys, ','));
		if (key->length)
			return true;
	}
	return false;
}

static void add_in_capitals(struct buffer *out, struct span key)
{
	for (size_t i = 0; i < key.length; i++)
		buffer_add_char(out, (char)toupper((unsigned char)key.data[i]));
}

static void note_keys(struct grouping *grouping, const char *path)
{
	if (grouping->path && strcmp(grouping->path, path) == 0)
		return;
	free(grouping->path);
	grouping->path = xstrdup(path);
	for (struct labels labels = { .rest = span_of(path) }; labels_next(&labels);)
		index_entry(&grouping->seen_keys, labels.key)->item = grouping;
}

void grouping_name(const char *all_keys, const struct sample *sample, struct buffer *name)
{
	struct span keys = span_of(all_keys), key, value;

	while (next_key(&keys, &key)) {
		buffer_add(name, name->length ? "-" : "");
		add_in_capitals(name, key);
		buffer_add_char(name, ':');
		if (span_is_any_case(key, HOST_KEY))
			buffer_add(name, sample->host);
		else if (labels_find(sample->path, key, &value))
			buffer_add_span(name, value);
	}
}

void grouping_add(struct grouping *grouping, const struct sample *sample)
{
	AUTO_BUFFER struct buffer name = { 0 };
	struct index_entry *entry;

	if (sample->since_boot)
		return;
	note_keys(grouping, sample->path);
	grouping_name(grouping->keys, sample, &name);
	entry = index_entry(&grouping->groups, buffer_span(&name));
	entry->item = entry->item ?: xcalloc(1, sizeof(struct totals));
	totals_add(entry->item, sample);
}

static int check_keys(const struct grouping *grouping, struct error *err)
{
	AUTO_BUFFER struct buffer text = { 0 };
	struct span keys = span_of(grouping->keys), key;

	while (grouping->groups.count && next_key(&keys, &key)) {
		buffer_clear(&text);
		add_in_capitals(&text, key);
		if (span_is_any_case(key, HOST_KEY) ||
		    index_find(&grouping->seen_keys, buffer_span(&text)))
			continue;
		buffer_clear(&text);
		buffer_add(&text, "group by " HOST_KEY);
		for (size_t i = 0; i < grouping->seen_keys.count; i++)
			buffer_printf(&text, ", %s", grouping->seen_keys.entries[i]->key.data);
		return error_set(err, buffer_string(&text), "no path has a label %.*s:VALUE",
				 SPAN_ARG(key));
	}
	return 0;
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

/* Gives `by_host` a block for each thing, and that a row for this host. */
static void add_host(struct record_sum *by_host, const struct total *total, int position)
{
	const struct record *rec = &total->intervals;

	for (size_t i = 0; i < rec->block_count; i++) {
		struct block *block = record_sum_block(by_host, &rec->blocks[i]);
		struct value *values = block_add_row(block, position, 0);

		block->rows[block->row_count - 1].elapsed_ns =
			block_sum_rows(&rec->blocks[i], values);
	}
	record_sum_extend(by_host->record, rec);
}

static void give_group(struct grouping *grouping, const struct index_entry *group,
		       const struct sink *sink)
{
	const struct index *hosts = &((struct totals *)group->item)->hosts;
	struct run run = *((struct total *)hosts->entries[0]->item)->run;
	struct record rec = { 0 }, summed = { 0 };
	struct record_sum by_host = { .record = &rec };

	for (size_t i = 0; i < hosts->count; i++) {
		const struct total *total = hosts->entries[i]->item;

		add_host(&by_host, total, (int)i);
		keep_what_is_common(&run, total->run);
	}
	for (size_t i = 0; i < rec.block_count; i++)
		job_block_join_hosts(&rec.blocks[i]);
	rec.elapsed_ns /= hosts->count ?: 1;
	sink->take(
		sink->context,
		&(struct sample){
			.run = catalog_keep_run(grouping->catalog, &run),
			.record =
				selection_of_record(&(struct selection){ .node_only = true }, &rec, &summed) ?:
					&rec,
			.host = group->key.data,
			.path = "",
			.group_size = hosts->count,
		});
	record_sum_free(&by_host);
	record_free(&rec);
	record_free(&summed);
}

int grouping_give(struct grouping *grouping, const struct sink *sink, struct error *err)
{
	if (check_keys(grouping, err) < 0)
		return -1;
	index_sort(&grouping->groups);
	for (size_t i = 0; i < grouping->groups.count; i++)
		give_group(grouping, grouping->groups.entries[i], sink);
	return 0;
}

static void free_group(void *totals)
{
	totals_free(totals);
	free(totals);
}

void grouping_free(struct grouping *grouping)
{
	index_free(&grouping->groups, free_group);
	index_free(&grouping->seen_keys, NULL);
	free(grouping->path);
}
