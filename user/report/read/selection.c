#include "report/read/selection.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <strings.h>

#include "lib/base/alloc.h"
#include "lib/model/job.h"
#include "report/read/labels.h"
#include "report/read/rows.h"

#define LABEL_SEPARATORS "=:"

const char *miss_option(enum miss miss)
{
	static const char *const options[] = {
		[MISS_HOST] = "--host", [MISS_TIME] = "--from and --to",
		[MISS_JOB] = "--job",	[MISS_SCOPE] = "--scope",
		[MISS_NAME] = "--name", [MISS_METRIC] = "--metric",
	};

	return options[miss];
}

void selection_free(struct selection *selection)
{
	free(selection->hosts.items);
	free(selection->scopes.items);
	free(selection->names.items);
	free(selection->metrics.items);
	free(selection->labels.items);
}

/* Names such as "Clock [MHz]" and "cpu/event=1,umask=2/" must match themselves. */
static bool pattern_matches(const char *pattern, const char *text)
{
	if (strcasecmp(pattern, text) == 0 || fnmatch(pattern, text, FNM_CASEFOLD) == 0)
		return true;
	for (struct span rest = span_of(strchr(pattern, ',') ? pattern : ""); rest.length;) {
		AUTO_FREE char *one = span_dup(span_trim(span_take_until(&rest, ',')));

		if (one[0] && pattern_matches(one, text))
			return true;
	}
	return false;
}

static bool list_matches(const struct string_list *patterns, const char *text)
{
	for (size_t i = 0; i < patterns->count; i++)
		if (pattern_matches(patterns->items[i], text))
			return true;
	return !patterns->count;
}

bool selection_has_host(const struct selection *selection, const char *host)
{
	return list_matches(&selection->hosts, host);
}

bool selection_has_scope(const struct selection *selection, const char *scope)
{
	return list_matches(&selection->scopes, scope);
}

bool selection_has_metric(const struct selection *selection, const char *name)
{
	return list_matches(&selection->metrics, name);
}

bool selection_has_path(const struct selection *selection, const char *path)
{
	for (size_t i = 0; i < selection->labels.count; i++) {
		const char *wanted = selection->labels.items[i];
		struct span key = { wanted, strcspn(wanted, LABEL_SEPARATORS) }, value;
		AUTO_FREE char *text = labels_find(path, key, &value) ? span_dup(value) : NULL;

		if (!text || !pattern_matches(wanted + key.length + 1, text))
			return false;
	}
	return true;
}

int option_label(void *target, const char *text, struct error *err)
{
	if (!strpbrk(text, LABEL_SEPARATORS))
		return error_set(err, "write it as NN=16", "'%s' has no value", text);
	return option_list(target, text, err);
}

static bool has_any_metric(const struct selection *selection, const struct schema *schema)
{
	for (size_t i = 0; i < schema->field_count; i++)
		if (selection_has_metric(selection, schema->fields[i].name))
			return true;
	for (size_t i = 0; i < rows_metric_count(schema); i++)
		if (selection_has_metric(selection, schema->metrics[i].name))
			return true;
	return false;
}

static enum miss judge_block(struct filter *filter, const struct block *block)
{
	const struct selection *selection = filter->selection;
	struct index_entry *entry = index_entry(&filter->verdicts, ADDRESS_KEY(block->schema));
	enum miss *verdict = entry->item;

	if (!verdict) {
		verdict = entry->item = xcalloc(1, sizeof(*verdict));
		if (selection->feeds_figures)
			*verdict = MISS_NONE;
		else if (!list_matches(&selection->scopes, block->schema->scope))
			*verdict = MISS_SCOPE;
		else if (!has_any_metric(selection, block->schema))
			*verdict = MISS_METRIC;
	}
	return *verdict == MISS_SCOPE || list_matches(&selection->names, block->name) ? *verdict :
											MISS_NAME;
}

/* An attempt's number depends on what else is read, so it selects nothing. */
static bool is_attempt_of(const struct block *block, const char *name)
{
	return span_equals(job_id_of(block->name), job_id_of(name));
}

static bool has_job(const struct record *rec, const char *id)
{
	for (size_t i = 0; i < rec->block_count; i++)
		if (block_is_of_job(&rec->blocks[i]) && is_attempt_of(&rec->blocks[i], id))
			return true;
	return false;
}

const struct record *filter_record(struct filter *filter, const struct record *rec, enum miss *miss)
{
	const struct selection *selection = filter->selection;
	struct record *view = &filter->view;

	if (!selection->scopes.count && !selection->names.count && !selection->metrics.count &&
	    !selection->job && !selection->node_only)
		return rec;
	if (selection->job && !has_job(rec, selection->job)) {
		miss_note(miss, MISS_JOB);
		return NULL;
	}
	record_clear(view);
	view->start_ms = rec->start_ms;
	view->end_ms = rec->end_ms;
	view->elapsed_ns = rec->elapsed_ns;
	for (size_t i = 0; i < rec->block_count; i++) {
		const struct block *block = &rec->blocks[i];
		enum miss verdict;

		if (selection->job &&
		    (block_is_of_job(block) || block->schema->traits->starts_with_job) &&
		    !is_attempt_of(block, selection->job))
			continue;
		verdict = judge_block(filter, block);
		if (verdict)
			miss_note(miss, verdict);
		else if (selection->node_only && !filter->keeps_cpus)
			block_add_sum(record_add_block(view, block->schema, block->name),
				      WHOLE_NODE, block);
		else
			block_add_later(record_add_block(view, block->schema, block->name), block);
	}
	return view->block_count ? view : NULL;
}

void filter_free(struct filter *filter)
{
	index_free(&filter->verdicts, free);
	record_free(&filter->view);
}
