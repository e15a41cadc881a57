#include "report/formats/html/job_spans.h"

#include <stdlib.h>
#include <sys/param.h>

#include "lib/model/job.h"
#include "report/formats/html/timeline.h"

#define JOB_SLOTS_MIN 4
#define JOB_SLOTS_MAX 2000
#define BUSY_DIGITS 3

/* Where the log does not give a start or end, that of the first or last record with the job. */
struct job_span {
	uint64_t start_ms, end_ms;
	bool has_start, has_end;
	double seen_ms;
	struct timeline busy; /* in cores */
};

static void free_span(void *item)
{
	struct job_span *span = item;

	timeline_free(&span->busy);
	free(span);
}

/* 0 if it is not known. */
static uint64_t time_ms(const struct block *block, const char *name)
{
	struct real time = block_real(block, name);
	double ms = 1000 * time.number;

	return state_has_number(time.state) && ms < 0x1p53 ? (uint64_t)(ms + 0.5) : 0;
}

static size_t share_of(const struct job_spans *spans, const struct job_span *span, size_t slots)
{
	double share = (double)slots * span->seen_ms / MAX(spans->seen_ms, 1);

	return (size_t)MAX(JOB_SLOTS_MIN, MIN(JOB_SLOTS_MAX, share));
}

static void add_busy_time(struct job_spans *spans, struct job_span *span, const struct record *rec,
			  const struct block *block, size_t slots)
{
	uint64_t from_ms = MAX(span->start_ms, rec->start_ms);
	uint64_t to_ms = MIN(span->end_ms, rec->end_ms);
	struct real cores = block_real(block, JOB_CPU_TIME);

	if (to_ms <= from_ms || !block->rows[0].elapsed_ns)
		return;
	span->seen_ms += (double)(to_ms - from_ms);
	spans->seen_ms += (double)(to_ms - from_ms);
	cores.number *= 1e9 / (double)block->rows[0].elapsed_ns;
	timeline_start(&span->busy, from_ms, to_ms, share_of(spans, span, slots));
	timeline_set(&span->busy, 0, cores);
}

static void add_job(struct job_spans *spans, const struct record *rec, const struct block *block,
		    size_t slots)
{
	uint64_t start_ms = time_ms(block, JOB_START), end_ms = time_ms(block, JOB_END);
	struct job_span *span = index_item(&spans->runs, span_of(block->name), sizeof(*span));

	if (!span->start_ms || rec->start_ms < span->start_ms) {
		span->start_ms = start_ms ?: rec->start_ms;
		span->has_start = start_ms;
	}
	spans->running_count += !end_ms;
	if (end_ms || (!span->has_end && rec->end_ms > span->end_ms)) {
		span->end_ms = end_ms ?: rec->end_ms;
		span->has_end = end_ms;
	}
	add_busy_time(spans, span, rec, block, slots);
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
	free_span(span);
	return true;
}

void job_spans_add(struct job_spans *spans, const struct sample *sample, size_t slots)
{
	const struct record *rec = sample->record;

	spans->record_count++;
	spans->latest_ms = rec->end_ms;
	spans->running_count = 0;
	for (size_t i = 0; i < rec->block_count; i++) {
		const struct block *block = &rec->blocks[i];

		if (block_is_job(block))
			add_job(spans, rec,
				job_attempts_name(&spans->attempts, sample, spans->record_count,
						  block),
				slots);
	}
}

void job_spans_settle(struct job_spans *spans, size_t slots)
{
	for (size_t i = 0; i < spans->runs.count; i++) {
		struct job_span *span = spans->runs.entries[i]->item;

		timeline_settle(&span->busy, share_of(spans, span, slots));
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
		timeline_format(&span->busy, BUSY_DIGITS, json, "busy");
		json_close(json, '}');
	}
	json_close(json, ']');
	json_u64(json, "jobsLeftOut", spans->left_out);
}

void job_spans_free(struct job_spans *spans)
{
	index_free(&spans->runs, free_span);
	job_attempts_free(&spans->attempts);
}
