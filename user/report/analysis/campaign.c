#include "report/analysis/campaign.h"

#include <stdlib.h>
#include <sys/param.h>

#include "lib/base/alloc.h"
#include "report/read/labels.h"

/* Other tools give their start only to the second, which cannot place a shorter run. */
#define PLACED_RUN_MIN_MS 2000

static void find_case(struct campaign *campaign, const char *keys, const struct sample *sample)
{
	AUTO_BUFFER struct buffer group = { 0 }, name = { 0 };
	struct index *cases;
	struct span rank;

	for (struct labels labels = { .rest = span_of(sample->path) }; labels_next(&labels);)
		index_entry(&campaign->seen_keys, labels.key)->item = campaign;
	labels_name_group(keys, sample->path, sample->host, &group);
	labels_name_case(sample->path, sample->run->host, &name);
	cases = index_item(&campaign->groups, buffer_span(&group), sizeof(*cases));
	campaign->last_case = index_item(cases, buffer_span(&name), sizeof(struct campaign_case));
	campaign->last_case->has_labels = name.length;
	campaign->last_case->has_ranks |= labels_find(sample->path, span_of(LABEL_RANK_KEY), &rank);
}

static void add_to_case(struct campaign_case *the_case, const struct sample *sample,
			bool may_repeat)
{
	struct index_entry *latest = index_entry(&the_case->latest, span_of(sample->host));
	struct totals *run = latest->item;

	if (!run || (may_repeat && sample_starts_repeat(sample))) {
		the_case->cpus_differ |= run && run->open->cpus_key != sample->cpus_key;
		run = latest->item = xcalloc(1, sizeof(*run));
		*run = (struct totals){ .sums_job_cpus = true, .told_of_modes = true };
		*ARRAY_APPEND(the_case->runs, the_case->run_count, the_case->run_capacity) = run;
	}
	the_case->has_other_tools |= !sample->sequence;
	totals_add(run, sample);
}

void campaign_add(struct campaign *campaign, const char *keys, const struct sample *sample)
{
	const char *source = buffer_string(&campaign->source);
	struct sample named = *sample;

	if (sample->since_boot)
		return;
	if (!campaign->last_case || strcmp(source, sample->path) != 0 ||
	    strcmp(source + strlen(source) + 1, sample->host) != 0) {
		buffer_clear(&campaign->source);
		buffer_printf(&campaign->source, "%s%c%s", sample->path, '\0', sample->host);
		find_case(campaign, keys, sample);
	}
	/* Another tool counts each rank alone, so the ranks of one host run side by side. */
	if (campaign->last_case->has_ranks && !sample->sequence)
		named.host = sample->path;
	/* A log with no labels is a service's, whose restarts are no repeats. */
	add_to_case(campaign->last_case, &named,
		    campaign->last_case->has_labels || !sample->sequence || !keys[0]);
}

int campaign_check_keys(const struct campaign *campaign, const char *keys, struct error *err)
{
	AUTO_BUFFER struct buffer key = { 0 }, cure = { 0 };
	struct span rest = span_of(keys);

	while (campaign->groups.count && labels_take_key(&rest, &key)) {
		if (span_is_any_case(buffer_span(&key), LABEL_HOST_KEY) ||
		    index_find(&campaign->seen_keys, buffer_span(&key)))
			continue;
		buffer_add(&cure, "group by " LABEL_HOST_KEY);
		for (size_t i = 0; i < campaign->seen_keys.count; i++)
			buffer_printf(&cure, ", %s", campaign->seen_keys.entries[i]->key.data);
		return error_set(err, buffer_string(&cure), "no path has a label %s:VALUE",
				 buffer_string(&key));
	}
	return 0;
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

int campaign_find_group(const struct campaign *campaign, const char *labels, size_t *position,
			struct error *err)
{
	const struct index *groups = &campaign->groups;
	AUTO_BUFFER struct buffer cure = { 0 };
	size_t count = 0;

	for (size_t i = 0; i < groups->count; i++) {
		buffer_printf(&cure, "%s%s", i ? ", " : "name one of ",
			      groups->entries[i]->key.data);
		if (has_labels(groups->entries[i]->key.data, labels) && !count++)
			*position = i;
	}
	if (!cure.length || count == 1)
		return 0;
	return error_set(err, buffer_string(&cure), "%zu groups match --baseline %s", count,
			 labels);
}

static const struct record *record_of(const struct totals *run)
{
	return &run->open->sum.record;
}

static int compare_starts(const void *left, const void *right)
{
	uint64_t a = record_of(*(struct totals *const *)left)->start_ms;
	uint64_t b = record_of(*(struct totals *const *)right)->start_ms;

	return (a > b) - (a < b);
}

static int compare_hosts(const void *left, const void *right)
{
	return strverscmp((*(struct totals *const *)left)->open->host,
			  (*(struct totals *const *)right)->open->host) ?:
		       compare_starts(left, right);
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

bool campaign_case_settle(struct campaign_case *the_case)
{
	qsort(the_case->runs, the_case->run_count, sizeof(*the_case->runs), compare_starts);
	the_case->has_times = times_tell_repeats(the_case);
	the_case->is_unnamed = !the_case->runs[0]->open->run->host[0];
	return the_case->has_times || the_case->latest.count < 2 || !the_case->is_unnamed ||
	       the_case->has_ranks;
}

/*
 * How many of the first, by their starts, ran together. It takes half of the shorter one's time,
 * as one host may begin the next repeat while another, or its clock, is still at the last.
 */
static size_t count_together(struct totals *const *runs, size_t most)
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

size_t campaign_case_take_run(struct campaign_case *the_case, size_t first)
{
	size_t count = the_case->run_count - first;

	if (the_case->has_times)
		count = count_together(the_case->runs + first, count);
	/* A file that names no host is one, and perf appends to it one run after the other. */
	else if (the_case->latest.count == 1 && the_case->is_unnamed)
		count = 1;
	qsort(the_case->runs + first, count, sizeof(*the_case->runs), compare_hosts);
	return count;
}

static void free_case(void *item)
{
	struct campaign_case *the_case = item;

	for (size_t i = 0; i < the_case->run_count; i++) {
		totals_free(the_case->runs[i]);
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

void campaign_free(struct campaign *campaign)
{
	index_free(&campaign->groups, free_group);
	index_free(&campaign->seen_keys, NULL);
	buffer_free(&campaign->source);
}
