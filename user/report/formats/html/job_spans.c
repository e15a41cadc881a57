#include "report/formats/html/job_spans.h"

#include <stdlib.h>
#include <sys/param.h>

#include "lib/base/number.h"
#include "lib/model/job.h"

/* Where the log does not give a start or end, that of the first or last record with the job. */
struct job_span {
	uint64_t start_ms, end_ms;
	bool has_start, has_end;
};

/* 0 if it is not known. */
static uint64_t time_ms(const struct block *block, const char *name)
{
	int field = schema_find_field(block->schema, name);
	double ms;

	if (field < 0 || !state_has_number(block->values[field].state))
		return 0;
	ms = 1000 * field_number(&block->schema->fields[field], block->values[field]);
	return ms < 0x1p53 ? (uint64_t)(ms + 0.5) : 0;
}

static void add_job(struct job_spans *spans, const struct record *rec, const struct block *block)
{
	uint64_t start_ms = time_ms(block, JOB_START), end_ms = time_ms(block, JOB_END);
	struct job_span *span;

	buffer_clear(&spans->key);
	buffer_printf(&spans->key, "%s%c", block->name, '\0');
	buffer_add_u64(&spans->key, start_ms);
	span = index_item(&spans->runs, buffer_span(&spans->key), sizeof(*span));
	if (!span->start_ms || rec->start_ms < span->start_ms)
		span->start_ms = start_ms ?: rec->start_ms;
	span->has_start = start_ms;
	spans->running_count += !end_ms;
	if (end_ms || rec->end_ms > span->end_ms) {
		span->end_ms = end_ms ?: rec->end_ms;
		span->has_end = end_ms;
	}
}

struct cull {
	uint64_t now_ms, shortest_ms;
	size_t left;
};

static bool is_dropped(void *item, void *context)
{
	struct job_span *span = item;
	struct cull *cull = context;

	if (!cull->left || (!span->has_end && span->end_ms == cull->now_ms) ||
	    span->end_ms > span->start_ms + cull->shortest_ms)
		return false;
	cull->left--;
	free(span);
	return true;
}

void job_spans_add(struct job_spans *spans, const struct record *rec)
{
	spans->latest_ms = rec->end_ms;
	spans->running_count = 0;
	for (size_t i = 0; i < rec->block_count; i++) {
		const struct block *block = &rec->blocks[i];

		if (block->row_count && strcmp(block->schema->scope, JOB_SCOPE) == 0 &&
		    strcmp(block->name, JOB_OTHER) != 0)
			add_job(spans, rec, block);
	}
}

void job_spans_cut(struct job_spans *spans, size_t limit)
{
	struct cull cull = { .now_ms = spans->latest_ms, .shortest_ms = 1 };
	size_t count = spans->runs.count;

	if (count <= MAX(limit, spans->running_count))
		return;
	/* More than is needed, so that this is done seldom. */
	cull.left = count - MAX(limit * 3 / 4, spans->running_count);
	for (; cull.left && cull.shortest_ms < 1ULL << 40; cull.shortest_ms *= 2)
		index_remove_if(&spans->runs, is_dropped, &cull);
	spans->left_out += count - spans->runs.count;
}

void job_spans_format(const struct job_spans *spans, struct json *json)
{
	json_open(json, "jobs", '[');
	for (size_t i = 0; i < spans->runs.count; i++) {
		const struct index_entry *entry = spans->runs.entries[i];
		const struct job_span *span = entry->item;

		json_open(json, NULL, '{');
		json_text(json, "name", entry->key.data);
		json_u64(json, "start", span->start_ms);
		json_u64(json, "end", span->end_ms);
		json_bool(json, "hasStart", span->has_start);
		json_bool(json, "hasEnd", span->has_end);
		json_close(json, '}');
	}
	json_close(json, ']');
	json_u64(json, "jobsLeftOut", spans->left_out);
}

void job_spans_free(struct job_spans *spans)
{
	index_free(&spans->runs, free);
	buffer_free(&spans->key);
}
