#include "report/analysis/grouping.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "lib/base/alloc.h"
#include "lib/base/scatter.h"
#include "lib/model/job.h"
#include "report/analysis/job_parts.h"

#define CAMPAIGN_SCOPE "campaign"

static const struct field campaign_fields[] = {
	{ .name = "runs", .kind = FIELD_LAST },
	{ .name = "mean_time_s", .kind = FIELD_LAST, .decimals = 6 },
	{ .name = "spread_s", .kind = FIELD_LAST, .decimals = 6 },
	{ .name = "speedup", .kind = FIELD_LAST, .decimals = 6 },
};

/* The sum of a group's runs. */
struct tally {
	struct total total;
	struct run common;
	size_t host_count; /* of the run with the most */
	struct scatter times_s;
};

void grouping_add(struct grouping *grouping, const struct sample *sample)
{
	campaign_add(&grouping->campaign, grouping->keys, sample);
}

static void extend(struct total *sum, const struct total *part)
{
	record_sum_extend(&sum->sum, &part->sum.record);
	sum->modes |= part->modes;
	sum->has_other_tools |= part->has_other_tools;
}

/* Gives the sum a block for each instance, and that a row for this host. */
static void add_host(struct total *hosts, const struct total *host, int position)
{
	const struct record *rec = &host->sum.record;
	struct block again = { 0 };

	for (size_t i = 0; i < rec->block_count; i++) {
		const struct block *part = &rec->blocks[i];
		struct block *sum = record_sum_block(&hosts->sum, &part);

		if (!sum->row_count || sum->rows[sum->row_count - 1].cpu != position) {
			block_add_sum(sum, position, part);
			continue;
		}
		block_reset(&again, part->schema, part->name);
		block_add_sum(&again, position, part);
		block_add_later(sum, &again);
	}
	extend(hosts, host);
	block_free(&again);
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

static void give(struct grouping *grouping, const struct tally *group, struct sample sample,
		 const struct sink *sink)
{
	struct run common = group->common;

	sample.run = catalog_keep_run(grouping->catalog, &common);
	sample.host = group->total.host;
	sample.path = "";
	sink->take(sink->context, &sample);
}

static void add_run(struct grouping *grouping, struct tally *group, struct totals **runs,
		    size_t count, const struct sink *sink)
{
	struct total hosts = { 0 };
	struct record *rec = &hosts.sum.record;
	struct block spare = { 0 };
	bool told_of_modes = true;
	int position = -1;

	for (size_t i = 0; i < count; i++) {
		const struct total *host = runs[i]->open;

		/* A host whose sampler was restarted has missed some of the run. */
		if (i && strcmp(host->host, runs[i - 1]->open->host) == 0)
			hosts.lost_ms++;
		else
			position++;
		totals_settle(runs[i]);
		add_host(&hosts, host, position);
		keep_what_is_common(&group->common, host->run);
	}
	for (size_t i = 0; i < count; i++)
		totals_free(runs[i]);
	rec->elapsed_ns /= (uint64_t)MAX(position, 0) + 1;
	total_mark_partial(&hosts, &told_of_modes);
	for (size_t i = 0; i < rec->block_count; i++) {
		const struct block *part = &rec->blocks[i];
		struct block *sum;

		sum_hosts(&rec->blocks[i], &spare);
		sum = record_sum_block(&group->total.sum, &part);
		block_add_later(sum, part);
	}
	group->host_count = MAX(group->host_count, (size_t)position + 1);
	if (rec->elapsed_ns)
		scatter_add(&group->times_s, (double)rec->elapsed_ns / 1e9);
	if (grouping->gives_runs)
		give(grouping, group,
		     (struct sample){ .record = rec, .group_size = (size_t)position + 1 }, sink);
	extend(&group->total, &hosts);
	record_sum_free(&hosts.sum);
	block_free(&spare);
}

static void add_case(struct grouping *grouping, struct tally *group, struct campaign_case *the_case,
		     const struct sink *sink)
{
	if (!campaign_case_settle(the_case) && !grouping->gives_runs && !grouping->told_of_guess) {
		notice("'%s' and '%s' are summed as hosts of one run, as their times cannot tell; if they are repeats, label their paths REP:1, REP:2 and so on",
		       the_case->latest.entries[0]->key.data,
		       the_case->latest.entries[1]->key.data);
		grouping->told_of_guess = true;
	}
	for (size_t i = 0, count; i < the_case->run_count; i += count) {
		count = campaign_case_take_run(the_case, i);
		add_run(grouping, group, the_case->runs + i, count, sink);
	}
	group->total.cpus_differ |= the_case->cpus_differ;
}

static struct value value_of_number(double number)
{
	return isnan(number) ? value_none(STATE_UNDEFINED) :
			       value_ok((uint64_t)llround(1e6 * number));
}

static bool selects_campaign_rows(const struct selection *selection)
{
	if (selection->names.count || !selection_has_scope(selection, CAMPAIGN_SCOPE))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(campaign_fields); i++)
		if (selection_has_metric(selection, campaign_fields[i].name))
			return true;
	return false;
}

void grouping_widen(struct selection *selection)
{
	if (selection->scopes.count || selection->metrics.count)
		selection->feeds_figures |= selects_campaign_rows(selection);
}

/* For the formats that have only rows. A single run is no campaign. */
static void add_campaign_rows(const struct grouping *grouping, struct record *rec,
			      struct group_runs runs)
{
	struct value *values;

	if ((runs.count == 1 && grouping->campaign.groups.count == 1) ||
	    !selects_campaign_rows(grouping->selection))
		return;
	values =
		record_add_values(rec,
				  catalog_keep_fields(grouping->catalog, CAMPAIGN_SCOPE,
						      campaign_fields, ARRAY_SIZE(campaign_fields)),
				  "", rec->elapsed_ns);
	values[0] = value_ok(runs.count);
	values[1] = value_of_number(rec->elapsed_ns ? (double)rec->elapsed_ns / 1e9 : NAN);
	values[2] = value_of_number(runs.spread_s);
	values[3] = value_of_number(runs.speedup);
}

static void sum_group(struct grouping *grouping, const struct index_entry *entry,
		      struct tally *group, const struct sink *sink)
{
	struct index *cases = entry->item;
	const struct campaign_case *first = cases->entries[0]->item;

	*group = (struct tally){ .total.host = entry->key.data,
				 .common = *first->runs[0]->open->run };
	index_sort(cases);
	for (size_t i = 0; i < cases->count; i++)
		add_case(grouping, group, cases->entries[i]->item, sink);
}

static void give_mean(struct grouping *grouping, struct tally *group, const struct tally *baseline,
		      const struct sink *sink)
{
	struct record *rec = &group->total.sum.record;
	struct group_runs runs = {
		.count = group->total.sum.record_count,
		.spread_s = scatter_deviation(&group->times_s),
		.speedup = group->times_s.count && baseline->times_s.count ?
				   baseline->times_s.mean / group->times_s.mean :
				   NAN,
	};

	total_mark_partial(&group->total, &grouping->told_of_modes);
	total_mark_split_blocks(&group->total);
	for (size_t i = 0; i < rec->block_count; i++)
		block_scale(&rec->blocks[i], 1, group->total.sum.shares[i].record_count, STATE_OK);
	rec->elapsed_ns = count_share(rec->elapsed_ns, 1, MAX(runs.count, 1));
	add_campaign_rows(grouping, rec, runs);
	give(grouping, group,
	     (struct sample){ .record = rec, .group_size = group->host_count, .group_runs = runs },
	     sink);
}

int grouping_give(struct grouping *grouping, const struct sink *sink, struct error *err)
{
	AUTO_FREE struct tally *groups =
		xcalloc(grouping->campaign.groups.count + 1, sizeof(*groups));
	size_t baseline = 0;

	index_sort(&grouping->campaign.groups);
	if (campaign_check_keys(&grouping->campaign, grouping->keys, err) < 0 ||
	    (grouping->baseline &&
	     campaign_find_group(&grouping->campaign, grouping->baseline, &baseline, err) < 0))
		return -1;
	for (size_t i = 0; i < grouping->campaign.groups.count; i++)
		sum_group(grouping, grouping->campaign.groups.entries[i], &groups[i], sink);
	for (size_t i = 0; i < grouping->campaign.groups.count; i++) {
		if (!grouping->gives_runs)
			give_mean(grouping, &groups[i], &groups[baseline], sink);
		record_sum_free(&groups[i].total.sum);
	}
	return 0;
}

void grouping_free(struct grouping *grouping)
{
	campaign_free(&grouping->campaign);
}
