#include "report/analysis/grouping.h"

#include <stdlib.h>
#include <sys/param.h>

#include "lib/base/alloc.h"
#include "lib/model/job.h"
#include "report/analysis/job_parts.h"
#include "report/analysis/totals.h"
#include "report/read/labels.h"

#define CAMPAIGN_SCOPE "campaign"

/* Sums of hosts or of cases, with the number of runs that had each block. */
struct tally {
	struct total total;
	uint64_t *run_counts;
	size_t capacity;
	uint64_t run_count;
};

/* As NODE:n07 does. Such a label sets the hosts of one run apart, and not its repeats. */
static bool names_host(const struct labels *label, const char *host)
{
	struct span rest = span_of(host);

	return span_is_any_case(label->key, LABEL_HOST_KEY) ||
	       span_is_any_case(label->value, host) ||
	       span_equals(label->value, span_take_until(&rest, '.'));
}

static struct totals *find_case(struct grouping *grouping, const struct sample *sample)
{
	AUTO_BUFFER struct buffer group = { 0 }, name = { 0 };
	struct index *cases;

	labels_name_group(grouping->keys, sample->path, sample->host, &group);
	cases = index_item(&grouping->groups, buffer_span(&group), sizeof(*cases));
	for (struct labels labels = { .rest = span_of(sample->path) }; labels_next(&labels);) {
		index_entry(&grouping->seen_keys, labels.key)->item = grouping;
		if (!names_host(&labels, sample->host))
			buffer_printf(&name, "%.*s:%.*s/", SPAN_ARG(labels.key),
				      SPAN_ARG(labels.value));
	}
	return index_item(cases, buffer_span(&name), sizeof(struct totals));
}

void grouping_add(struct grouping *grouping, const struct sample *sample)
{
	const char *source = buffer_string(&grouping->source);

	if (sample->since_boot)
		return;
	if (!grouping->totals || strcmp(source, sample->path) != 0 ||
	    strcmp(source + strlen(source) + 1, sample->host) != 0) {
		buffer_clear(&grouping->source);
		buffer_printf(&grouping->source, "%s%c%s", sample->path, '\0', sample->host);
		grouping->totals = find_case(grouping, sample);
		grouping->totals->summed_scope = JOB_CPU_SCOPE;
	}
	totals_add(grouping->totals, sample);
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

/* The tally's block for this one, and where its number of runs is kept. */
static struct block *tally_block(struct tally *tally, const struct block **like,
				 uint64_t **run_count)
{
	struct block *block = record_sum_block(&tally->total.sum, like);
	size_t position = (size_t)(block - tally->total.sum.record.blocks);

	tally->run_counts =
		array_reserve(tally->run_counts, &tally->capacity, position + 1, sizeof(uint64_t));
	*run_count = &tally->run_counts[position];
	return block;
}

static void tally_extend(struct tally *tally, const struct total *part)
{
	record_sum_extend(&tally->total.sum, &part->sum.record);
	tally->total.modes |= part->modes;
	tally->total.has_other_tools |= part->has_other_tools;
}

static void tally_free(struct tally *tally)
{
	record_sum_free(&tally->total.sum);
	free(tally->run_counts);
}

/* Gives the case a block for each thing, and that a row for this host. */
static void add_host(struct tally *hosts, const struct total *host, int position)
{
	const struct record *rec = &host->sum.record;
	uint64_t *run_count;

	for (size_t i = 0; i < rec->block_count; i++) {
		const struct block *part = &rec->blocks[i];
		struct block *sum = tally_block(hosts, &part, &run_count);

		block_add_sum(sum, position, part);
		*run_count = MAX(*run_count, host->presences[i].repeat_count);
	}
	hosts->run_count = MAX(hosts->run_count, host->repeat_count);
	tally_extend(hosts, host);
}

static void sum_hosts(struct block *block, struct block *spare)
{
	struct block by_host = *block;

	job_block_join_hosts(&by_host);
	block_reset(spare, by_host.schema, by_host.name);
	block_add_sum(spare, WHOLE_NODE, &by_host);
	*block = *spare;
	*spare = by_host;
}

static void add_case(struct tally *group, struct totals *totals, struct run *common)
{
	struct tally hosts = { 0 };
	struct record *rec = &hosts.total.sum.record;
	struct block spare = { 0 };
	uint64_t *run_count;

	totals->told_of_modes = true;
	totals_settle(totals);
	for (size_t i = 0; i < totals->hosts.count; i++) {
		const struct total *host = totals->hosts.entries[i]->item;

		add_host(&hosts, host, (int)i);
		keep_what_is_common(common, host->run);
	}
	rec->elapsed_ns /= totals->hosts.count ?: 1;
	total_mark_partial(&hosts.total, &totals->told_of_modes);
	totals_free(totals);
	for (size_t i = 0; i < rec->block_count; i++) {
		const struct block *part = &rec->blocks[i];
		struct block *sum;

		sum_hosts(&rec->blocks[i], &spare);
		sum = tally_block(group, &part, &run_count);
		block_add_later(sum, part);
		*run_count += hosts.run_counts[i];
		block_free(&rec->blocks[i]);
	}
	group->run_count += hosts.run_count;
	tally_extend(group, &hosts.total);
	tally_free(&hosts);
	block_free(&spare);
}

/* For the formats that have only rows. */
static void add_run_count(const struct grouping *grouping, struct record *rec, uint64_t run_count)
{
	static const struct field runs = { .name = "runs", .kind = FIELD_LAST };
	const struct selection *selection = grouping->selection;

	if (run_count > 1 && !selection->names.count &&
	    selection_has_scope(selection, CAMPAIGN_SCOPE))
		*record_add_values(rec,
				   catalog_keep_schema(grouping->catalog,
						       schema_new(CAMPAIGN_SCOPE, NULL, &runs, 1)),
				   "", rec->elapsed_ns) = value_ok(run_count);
}

static void give_group(struct grouping *grouping, const struct index_entry *entry,
		       const struct sink *sink)
{
	struct index *cases = entry->item;
	const struct totals *first = cases->entries[0]->item;
	struct run run = *((struct total *)first->hosts.entries[0]->item)->run;
	struct tally group = { .total.host = entry->key.data };
	struct record *rec = &group.total.sum.record;
	size_t host_count = 0;

	index_sort(cases);
	for (size_t i = 0; i < cases->count; i++) {
		struct totals *totals = cases->entries[i]->item;

		host_count = MAX(host_count, totals->hosts.count);
		add_case(&group, totals, &run);
	}
	total_mark_partial(&group.total, &grouping->told_of_modes);
	total_mark_split_things(&group.total);
	for (size_t i = 0; i < rec->block_count; i++)
		block_scale(&rec->blocks[i], 1, group.run_counts[i], STATE_OK);
	rec->elapsed_ns = count_share(rec->elapsed_ns, 1, group.run_count);
	add_run_count(grouping, rec, group.run_count);
	sink->take(sink->context,
		   &(struct sample){ .run = catalog_keep_run(grouping->catalog, &run),
				     .record = rec,
				     .host = group.total.host,
				     .path = "",
				     .group_size = host_count,
				     .group_runs = group.run_count });
	tally_free(&group);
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

static void free_case(void *totals)
{
	totals_free(totals);
	free(totals);
}

static void free_group(void *cases)
{
	index_free(cases, free_case);
	free(cases);
}

void grouping_free(struct grouping *grouping)
{
	index_free(&grouping->groups, free_group);
	index_free(&grouping->seen_keys, NULL);
	buffer_free(&grouping->source);
}
