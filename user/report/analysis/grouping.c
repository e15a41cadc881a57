#include "report/analysis/grouping.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "lib/base/alloc.h"
#include "lib/base/scatter.h"
#include "lib/model/job.h"
#include "report/analysis/job_parts.h"
#include "report/analysis/totals.h"
#include "report/read/labels.h"

#define CAMPAIGN_SCOPE "campaign"
/* Other tools give their start only to the second, which cannot place a shorter run. */
#define PLACED_RUN_MIN_MS 2000

static const struct field campaign_fields[] = {
	{ .name = "runs", .kind = FIELD_LAST },
	{ .name = "mean_time_s", .kind = FIELD_LAST, .decimals = 6 },
	{ .name = "spread_s", .kind = FIELD_LAST, .decimals = 6 },
	{ .name = "speedup", .kind = FIELD_LAST, .decimals = 6 },
};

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
	struct scatter times_s;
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
		if (!names_host(&labels, sample->run->host))
			buffer_printf(&name, "%.*s:%.*s/", SPAN_ARG(labels.key),
				      SPAN_ARG(labels.value));
	}
	return index_item(cases, buffer_span(&name), sizeof(struct campaign_case));
}

static void add_to_case(struct campaign_case *the_case, const struct sample *sample)
{
	struct index_entry *latest = index_entry(&the_case->latest, span_of(sample->host));
	struct host_run *run = latest->item;

	if (!run || sample_starts_repeat(sample)) {
		the_case->cpus_differ |= run && run->total->cpus_key != sample->cpus_key;
		run = latest->item = xcalloc(1, sizeof(*run));
		run->totals = (struct totals){ .sums_job_cpus = true, .told_of_modes = true };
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

static void give(struct grouping *grouping, const struct tally *group, struct sample sample,
		 const struct sink *sink)
{
	struct run common = group->common;

	sample.run = catalog_keep_run(grouping->catalog, &common);
	sample.host = group->total.host;
	sample.path = "";
	sink->take(sink->context, &sample);
}

static void add_run(struct grouping *grouping, struct tally *group, struct host_run **runs,
		    size_t count, const struct sink *sink)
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
	if (rec->elapsed_ns)
		scatter_add(&group->times_s, (double)rec->elapsed_ns / 1e9);
	if (grouping->gives_runs)
		give(grouping, group,
		     (struct sample){ .record = rec, .group_size = (size_t)position + 1 }, sink);
	extend(&group->total, &hosts);
	record_sum_free(&hosts.sum);
	block_free(&spare);
}

static bool times_tell_repeats(const struct campaign_case *the_case)
{
	for (size_t i = 0; the_case->has_other_tools && i < the_case->run_count; i++) {
		const struct record *rec = record_of(the_case->runs[i]);

		if (!rec->start_ms || rec->end_ms < rec->start_ms + PLACED_RUN_MIN_MS)
			return false;
	}
	return true;
}

static void tell_of_guess(struct grouping *grouping, const struct campaign_case *the_case)
{
	if (the_case->latest.count < 2 || the_case->runs[0]->total->run->host[0] ||
	    grouping->gives_runs || grouping->told_of_guess)
		return;
	notice("'%s' and '%s' are summed as hosts of one run, as their times cannot tell; if they are repeats, label their paths REP:1, REP:2 and so on",
	       the_case->latest.entries[0]->key.data, the_case->latest.entries[1]->key.data);
	grouping->told_of_guess = true;
}

static void add_case(struct grouping *grouping, struct tally *group, struct campaign_case *the_case,
		     const struct sink *sink)
{
	/* A file that names no host is one, and perf appends to it one run after the other. */
	bool is_one_file = the_case->has_other_tools && the_case->latest.count == 1 &&
			   !the_case->runs[0]->total->run->host[0];
	bool has_times = times_tell_repeats(the_case);

	qsort(the_case->runs, the_case->run_count, sizeof(*the_case->runs), compare_starts);
	if (!has_times && !is_one_file)
		tell_of_guess(grouping, the_case);
	for (size_t i = 0, count; i < the_case->run_count; i += count) {
		count = is_one_file ? 1 : the_case->run_count - i;
		if (has_times)
			count = count_together(the_case->runs + i, count);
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

	if ((runs.count == 1 && grouping->groups.count == 1) ||
	    !selects_campaign_rows(grouping->selection))
		return;
	values = record_add_values(rec,
				   catalog_keep_schema(grouping->catalog,
						       schema_new(CAMPAIGN_SCOPE, NULL,
								  campaign_fields,
								  ARRAY_SIZE(campaign_fields))),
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
				 .common = *first->runs[0]->total->run };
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
	total_mark_split_things(&group->total);
	for (size_t i = 0; i < rec->block_count; i++)
		block_scale(&rec->blocks[i], 1, group->total.sum.shares[i].record_count, STATE_OK);
	rec->elapsed_ns = count_share(rec->elapsed_ns, 1, MAX(runs.count, 1));
	add_campaign_rows(grouping, rec, runs);
	give(grouping, group,
	     (struct sample){ .record = rec, .group_size = group->host_count, .group_runs = runs },
	     sink);
}

/* `wanted` is written as a group's name is, or as --label takes it: NP:1-API:POSIX, np=1,api=posix.
 */
static bool has_labels(const char *group, const char *wanted)
{
	struct span rest = span_of(wanted), value;

	if (span_is_any_case(rest, group))
		return true;
	while (rest.length) {
		struct span label = span_trim(span_take_until(&rest, ','));
		struct span key =
			span_take_until(&label, memchr(label.data, '=', label.length) ? '=' : ':');

		if (!labels_find(group, key, &value) || !span_equals_any_case(value, label))
			return false;
	}
	return true;
}

static int find_baseline(const struct grouping *grouping, size_t *position, struct error *err)
{
	const struct index *groups = &grouping->groups;
	AUTO_BUFFER struct buffer cure = { 0 };
	size_t count = 0;

	for (size_t i = 0; grouping->baseline && i < groups->count; i++) {
		buffer_printf(&cure, "%s%s", i ? ", " : "name one of ",
			      groups->entries[i]->key.data);
		if (has_labels(groups->entries[i]->key.data, grouping->baseline) && !count++)
			*position = i;
	}
	if (!cure.length || count == 1)
		return 0;
	return error_set(err, buffer_string(&cure), "%zu groups match --baseline %s", count,
			 grouping->baseline);
}

int grouping_give(struct grouping *grouping, const struct sink *sink, struct error *err)
{
	AUTO_FREE struct tally *groups = xcalloc(grouping->groups.count + 1, sizeof(*groups));
	size_t baseline = 0;

	index_sort(&grouping->groups);
	if (check_keys(grouping, err) < 0 || find_baseline(grouping, &baseline, err) < 0)
		return -1;
	for (size_t i = 0; i < grouping->groups.count; i++)
		sum_group(grouping, grouping->groups.entries[i], &groups[i], sink);
	for (size_t i = 0; i < grouping->groups.count; i++) {
		if (!grouping->gives_runs)
			give_mean(grouping, &groups[i], &groups[baseline], sink);
		record_sum_free(&groups[i].total.sum);
	}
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
