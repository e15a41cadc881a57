#include "report/analysis/grouping.h"

#include <stdlib.h>
#include <sys/param.h>

#include "lib/base/alloc.h"
#include "lib/model/job.h"
#include "report/analysis/job_parts.h"
#include "report/analysis/totals.h"
#include "report/read/labels.h"

#define CAMPAIGN_SCOPE "campaign"

/* One run of one host's sampler, with those that took over from it. */
struct host_run {
	struct totals totals;
	const struct total *total; /* their only one */
};

/* The files that agree in all their labels. */
struct campaign_case {
	struct index latest; /* each host's run */
	struct host_run **runs;
	size_t run_count, run_capacity;
	bool has_other_tools, cpus_differ;
};

/* The sum of a group's runs. */
struct tally {
	struct total total;
	struct run common;
	size_t host_count; /* of the run with the most */
};

/* As NODE:n07 does. Such a label sets the hosts of one run apart, and not its repeats. */
static bool names_host(const struct labels *label, const char *host)
{
	struct span rest = span_of(host);

	return span_is_any_case(label->key, LABEL_HOST_KEY) ||
	       span_is_any_case(label->value, host) ||
	       span_equals(label->value, span_take_until(&rest, '.'));
}

static struct campaign_case *find_case(struct grouping *grouping, const struct sample *sample)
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
	return index_item(cases, buffer_span(&name), sizeof(struct campaign_case));
}

static void add_to_case(struct campaign_case *the_case, const struct sample *sample)
{
	struct index_entry *latest = index_entry(&the_case->latest, span_of(sample->host));
	struct host_run *run = latest->item;

	if (!run || (sample->sequence && sample->starts_run && !sample->takes_over)) {
		the_case->cpus_differ |= run && run->total->cpus_key != sample->cpus_key;
		run = latest->item = xcalloc(1, sizeof(*run));
		run->totals =
			(struct totals){ .summed_scope = JOB_CPU_SCOPE, .told_of_modes = true };
		*ARRAY_APPEND(the_case->runs, the_case->run_count, the_case->run_capacity) = run;
	}
	the_case->has_other_tools |= !sample->sequence;
	run->total = totals_add(&run->totals, sample);
}

void grouping_add(struct grouping *grouping, const struct sample *sample)
{
	const char *source = buffer_string(&grouping->source);

	if (sample->since_boot)
		return;
	if (!grouping->last_case || strcmp(source, sample->path) != 0 ||
	    strcmp(source + strlen(source) + 1, sample->host) != 0) {
		buffer_clear(&grouping->source);
		buffer_printf(&grouping->source, "%s%c%s", sample->path, '\0', sample->host);
		grouping->last_case = find_case(grouping, sample);
	}
	add_to_case(grouping->last_case, sample);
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

static void extend(struct total *sum, const struct total *part)
{
	record_sum_extend(&sum->sum, &part->sum.record);
	sum->modes |= part->modes;
	sum->has_other_tools |= part->has_other_tools;
}

/* Gives the sum a block for each thing, and that a row for this host. */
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

static const struct record *record_of(const struct host_run *run)
{
	return &run->total->sum.record;
}

static int compare_starts(const void *left, const void *right)
{
	uint64_t a = record_of(*(struct host_run *const *)left)->start_ms;
	uint64_t b = record_of(*(struct host_run *const *)right)->start_ms;

	return (a > b) - (a < b);
}

static int compare_hosts(const void *left, const void *right)
{
	return strverscmp((*(struct host_run *const *)left)->total->host,
			  (*(struct host_run *const *)right)->total->host) ?:
		       compare_starts(left, right);
}

/*
 * How many of the first, by their starts, ran together. It takes half of the shorter one's time,
 * as one host may begin the next repeat while another, or its clock, is still at the last.
 */
static size_t count_together(struct host_run *const *runs, size_t most)
{
	uint64_t start_ms = record_of(runs[0])->start_ms, end_ms = record_of(runs[0])->end_ms;
	size_t count = 1;

	for (; count < most; count++) {
		const struct record *next = record_of(runs[count]);
		uint64_t shorter_ms = MIN(end_ms - start_ms, next->end_ms - next->start_ms);

		if (next->start_ms + shorter_ms / 2 > end_ms)
			break;
		end_ms = MAX(end_ms, next->end_ms);
	}
	return count;
}

static void add_run(struct tally *group, struct host_run **runs, size_t count)
{
	struct total hosts = { 0 };
	struct record *rec = &hosts.sum.record;
	struct block spare = { 0 };
	bool told_of_modes = true;
	int position = -1;

	qsort(runs, count, sizeof(*runs), compare_hosts);
	for (size_t i = 0; i < count; i++) {
		const struct total *host = runs[i]->total;

		/* A host whose sampler was restarted has missed some of the run. */
		if (i && strcmp(host->host, runs[i - 1]->total->host) == 0)
			hosts.lost_ms++;
		else
			position++;
		totals_settle(&runs[i]->totals);
		add_host(&hosts, host, position);
		keep_what_is_common(&group->common, host->run);
	}
	for (size_t i = 0; i < count; i++) {
		totals_free(&runs[i]->totals);
		runs[i]->totals = (struct totals){ 0 };
	}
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
	extend(&group->total, &hosts);
	record_sum_free(&hosts.sum);
	block_free(&spare);
}

static void add_case(struct tally *group, struct campaign_case *the_case)
{
	qsort(the_case->runs, the_case->run_count, sizeof(*the_case->runs), compare_starts);
	for (size_t i = 0, count; i < the_case->run_count; i += count) {
		count = the_case->run_count - i;
		/* Other tools' files may have no times. */
		if (!the_case->has_other_tools)
			count = count_together(the_case->runs + i, count);
		add_run(group, the_case->runs + i, count);
	}
	group->total.cpus_differ |= the_case->cpus_differ;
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
	const struct campaign_case *first = cases->entries[0]->item;
	struct tally group = { .total.host = entry->key.data,
			       .common = *first->runs[0]->total->run };
	struct record *rec = &group.total.sum.record;

	index_sort(cases);
	for (size_t i = 0; i < cases->count; i++)
		add_case(&group, cases->entries[i]->item);
	total_mark_partial(&group.total, &grouping->told_of_modes);
	total_mark_split_things(&group.total);
	for (size_t i = 0; i < rec->block_count; i++)
		block_scale(&rec->blocks[i], 1, group.total.sum.shares[i].record_count, STATE_OK);
	rec->elapsed_ns = count_share(rec->elapsed_ns, 1, group.total.sum.record_count);
	add_run_count(grouping, rec, group.total.sum.record_count);
	sink->take(sink->context,
		   &(struct sample){ .run = catalog_keep_run(grouping->catalog, &group.common),
				     .record = rec,
				     .host = group.total.host,
				     .path = "",
				     .group_size = group.host_count,
				     .group_runs = group.total.sum.record_count });
	record_sum_free(&group.total.sum);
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

static void free_case(void *item)
{
	struct campaign_case *the_case = item;

	for (size_t i = 0; i < the_case->run_count; i++) {
		totals_free(&the_case->runs[i]->totals);
		free(the_case->runs[i]);
	}
	index_free(&the_case->latest, NULL);
	free(the_case->runs);
	free(the_case);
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
