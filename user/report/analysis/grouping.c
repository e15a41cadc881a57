#include "report/analysis/grouping.h"

#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/model/job.h"
#include "report/analysis/job_parts.h"
#include "report/analysis/totals.h"
#include "report/read/labels.h"
#include "report/read/rows.h"

static void note_keys(struct grouping *grouping, const char *path)
{
	if (grouping->path && strcmp(grouping->path, path) == 0)
		return;
	free(grouping->path);
	grouping->path = xstrdup(path);
	for (struct labels labels = { .rest = span_of(path) }; labels_next(&labels);)
		index_entry(&grouping->seen_keys, labels.key)->item = grouping;
}

void grouping_add(struct grouping *grouping, const struct sample *sample)
{
	AUTO_BUFFER struct buffer name = { 0 };
	struct totals *totals;

	if (sample->since_boot)
		return;
	note_keys(grouping, sample->path);
	labels_name_group(grouping->keys, sample->path, sample->host, &name);
	totals = index_item(&grouping->groups, buffer_span(&name), sizeof(*totals));
	totals->summed_scope = JOB_CPU_SCOPE;
	totals_add(totals, sample);
}

static int check_keys(const struct grouping *grouping, struct error *err)
{
	AUTO_BUFFER struct buffer key = { 0 }, cure = { 0 };
	struct span keys = span_of(grouping->keys);

	while (grouping->groups.count && labels_take_key(&keys, &key)) {
		if (span_is_any_case(buffer_span(&key), LABEL_HOST_KEY) ||
		    index_find(&grouping->seen_keys, buffer_span(&key)))
			continue;
		buffer_add(&cure, "group by " LABEL_HOST_KEY);
		for (size_t i = 0; i < grouping->seen_keys.count; i++)
			buffer_printf(&cure, ", %s", grouping->seen_keys.entries[i]->key.data);
		return error_set(err, buffer_string(&cure), "no path has a label %s:VALUE",
				 buffer_string(&key));
	}
	return 0;
}

/* Gives the group a block for each thing, and that a row for this host. */
static void add_host(struct total *group, const struct total *host, int position)
{
	const struct record *rec = &host->sum.record;

	for (size_t i = 0; i < rec->block_count; i++)
		rows_add_sum(record_sum_block(&group->sum, &rec->blocks[i]), position,
			     &rec->blocks[i]);
	record_sum_extend(&group->sum, rec);
	group->modes |= host->modes;
	group->has_other_tools |= host->has_other_tools;
}

static void sum_hosts(struct block *block, struct block *spare)
{
	struct block by_host = *block;

	job_block_join_hosts(&by_host);
	block_reset(spare, by_host.schema, by_host.name);
	rows_add_sum(spare, WHOLE_NODE, &by_host);
	*block = *spare;
	*spare = by_host;
}

static void give_group(struct grouping *grouping, const struct index_entry *entry,
		       const struct sink *sink)
{
	struct totals *totals = entry->item;
	size_t host_count = totals->hosts.count;
	struct run run = *((struct total *)totals->hosts.entries[0]->item)->run;
	struct total group = { .host = entry->key.data };
	struct record *rec = &group.sum.record;
	struct block spare = { 0 };

	totals->told_of_modes = true;
	totals_settle(totals);
	for (size_t i = 0; i < host_count; i++) {
		const struct total *host = totals->hosts.entries[i]->item;

		add_host(&group, host, (int)i);
		keep_what_is_common(&run, host->run);
	}
	totals_free(totals);
	for (size_t i = 0; i < rec->block_count; i++)
		sum_hosts(&rec->blocks[i], &spare);
	rec->elapsed_ns /= host_count ?: 1;
	total_mark_partial_groups(&group, &grouping->told_of_modes);
	total_mark_split_things(&group);
	sink->take(sink->context,
		   &(struct sample){ .run = catalog_keep_run(grouping->catalog, &run),
				     .record = rec,
				     .host = group.host,
				     .path = "",
				     .group_size = host_count });
	record_sum_free(&group.sum);
	block_free(&spare);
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
